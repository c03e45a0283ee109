//! The out-of-memory errors of each framework. All text here is a
//! [reading](super::wrapping::Reading): lower case, no spaces.

use super::advice::{Build, Framework};
use super::figure::{LARGEST, leading_size, trailing_size};
use super::verdict::{Figures, is_beyond_a_spill};

const LONGEST_MESSAGE: usize = 1_500;
/// Of each wording, counted from the end.
const MOST_MESSAGES: usize = 64;

/// One report of a failure.
#[derive(Debug, Clone, Copy)]
pub(super) struct Message {
    pub framework: Framework,
    /// `None` if not even the request is given.
    pub figures: Option<Figures>,
    pub weight: Weight,
    /// How many figures were found.
    pub found: usize,
    /// Whether they contradict each other, so that none is kept.
    pub is_garbled: bool,
}

/// One failure leaves several lines in a log. The last of its weightiest is explained.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// It says itself that it is no failure.
    Harmless,
    /// It only says "out of memory".
    Mention,
    /// It says whose error it is, and no more.
    Named,
    /// It is cut short, or it is a warning that a job may outlive.
    Partial,
    Whole,
}

impl Message {
    fn new(
        framework: Framework,
        figures: Option<Figures>,
        weight: Weight,
        found: usize,
    ) -> Option<Self> {
        Some(Self { framework, figures, weight, found, is_garbled: false })
    }

    fn bare(framework: Framework) -> Option<Self> {
        Self::new(framework, None, Weight::Named, 0)
    }

    fn of_request(framework: Framework, request: u64, weight: Weight) -> Option<Self> {
        Self::new(framework, Some(Figures::of_request_on(request, None)), weight, 1)
    }
}

/// Reads what follows a wording's opening.
type Reader = fn(&str) -> Option<Message>;

const WORDINGS: &[(&str, Reader)] = &[
    ("triedtoallocate", pytorch),
    ("mpsallocated:", mps),
    ("allocationondevice", malloc_async),
    ("youtriedtoallocate", host),
    ("memoryerror:unabletoallocate", host),
    ("outofmemory:kill", |_| Message::bare(Framework::Host)),
    ("oomwhenallocatingtensor", tensor_by_shape),
    ("ranoutofmemorytryingtoallocate", bfc_warning),
    ("outofmemorywhiletryingtoallocate", xla),
    ("failedtoallocaterequestfor", xla),
    // The wording of XLA's back end for the CPU. Its usual one for GPUs has the two above.
    ("exhausted:outofmemoryallocating", host),
    ("buffer:attemptingtoallocate", xla),
    ("cumemallocasyncfailedtoallocate", xla),
    ("resourceexhaustederror", |_| Message::bare(Framework::TensorFlow)),
    ("failedtoallocate", pool_growth),
    ("failedtoalloc", pool_growth),
    ("outofmemoryallocating", |rest| {
        Message::of_request(Framework::Driver, leading_size(rest)?, Weight::Partial)
    }),
    ("cudaerror:outofmemory", driver),
    ("drivererror:outofmemory", driver),
    ("hiperror:outofmemory", driver),
    ("cudaerroroutofmemory", driver),
    ("cudaruntimeerror(2)", driver),
    ("cudaerrormemoryallocation", driver),
    ("statusallocfailed", driver),
    ("mpsbackendoutofmemory", |_| Message::bare(Framework::Mps)),
    ("cudaoutofmemory", |_| Message::bare(Framework::PyTorch(Build::Usual))),
    ("outofmemory", mention),
];

fn before(text: &str, words: &str) -> Option<u64> {
    text.match_indices(words).find_map(|(place, _)| trailing_size(&text[..place]))
}

fn after(text: &str, words: &str) -> Option<u64> {
    leading_size(text.split_once(words)?.1)
}

/// The native allocator's message, in every wording since 2019.
fn pytorch(rest: &str) -> Option<Message> {
    let framework = Framework::PyTorch(Build::Usual);
    if rest.starts_with("morethan1eb") {
        return Message::of_request(framework, LARGEST, Weight::Whole);
    }
    let request = leading_size(rest)?;
    let text = rest.split("triedtoallocate").next()?;
    if ["onprivatepool", "onsharedpool"].iter().any(|words| text.contains(words)) {
        return Message::of_request(Framework::Mps, request, Weight::Partial);
    }
    // Every wording ends with its cached or reserved bytes. What follows is other output.
    let ends = ["cached)", "reservedintotal", "isreservedby"]
        .map(|words| Some(text.find(words)? + words.len()));
    let text = &text[..ends.into_iter().flatten().min().unwrap_or(text.len())];
    let capacity = after(text, "capacityof").or_else(|| after(text, "capactyof"));
    let framework = if capacity.is_none() && text.contains("(gpu") {
        Framework::PyTorch(Build::Old)
    } else {
        framework
    };
    let capacity = capacity.or_else(|| before(text, "totalcapacity"));
    let free = before(text, "isfree").or_else(|| before(text, "free"));
    let allocated = before(text, "isallocatedby").or_else(|| before(text, "alreadyallocated"));
    let of_total = || Some(before(text, "reservedintotal")?.saturating_sub(allocated?));
    let cached = before(text, "isreservedby").or_else(|| before(text, "cached")).or_else(of_total);
    let limit = before(text, "allowed");
    // PyTorch counts what lies idle in private pools as allocated.
    let pooled = before(text, "allocatedinprivatepools");
    let found = 1 + [capacity, free, allocated, cached, limit, pooled].iter().flatten().count();
    let (Some(capacity), Some(device_free), Some(allocated), Some(cached)) =
        (capacity, free, allocated, cached)
    else {
        let figures = Figures::of_request_on(request, capacity);
        return Message::new(framework, Some(figures), Weight::Partial, found);
    };
    let pooled = pooled.unwrap_or(0).min(allocated);
    let in_use = allocated - pooled;
    let figures = Figures {
        request,
        growth: request,
        capacity,
        device_free,
        in_use,
        cached,
        pooled,
        limit,
        ..Figures::default()
    };
    let is_garbled = device_free > capacity || is_beyond_a_spill(figures.held(), capacity);
    Some(Message {
        framework,
        figures: (!is_garbled).then_some(figures),
        weight: Weight::Whole,
        found,
        is_garbled,
    })
}

/// Apple's GPUs share the machine's memory, so the most that is allowed stands for the device.
fn mps(rest: &str) -> Option<Message> {
    let in_use = leading_size(rest)?;
    let other = after(rest, "otherallocations:")?;
    let capacity = after(rest, "maxallowed:")?;
    let request = after(rest, "triedtoallocate")?;
    let figures = Figures {
        request,
        growth: request,
        capacity,
        device_free: capacity.saturating_sub(in_use + other),
        in_use,
        stated_outside: Some(other),
        ..Figures::default()
    };
    Message::new(Framework::Mps, Some(figures), Weight::Whole, 4)
}

/// It never says how much the driver's pool has cached, and some releases give no figure at all.
fn malloc_async(rest: &str) -> Option<Message> {
    let framework = Framework::MallocAsync;
    let Some(request) = after(rest, "requested:") else { return Message::bare(framework) };
    let capacity = after(rest, "devicelimit:");
    let figures = Some(Figures::of_request_on(request, capacity));
    Message::new(framework, figures, Weight::Whole, 1 + usize::from(capacity.is_some()))
}

fn host(rest: &str) -> Option<Message> {
    Message::of_request(Framework::Host, leading_size(rest)?, Weight::Whole)
}

/// The bytes in one element of the TensorFlow type that a text begins with.
fn element_size(text: &str) -> Option<u64> {
    let sizes: [(u64, &[&str]); 5] = [
        (16, &["complex128"]),
        (8, &["double", "float64", "int64", "uint64", "complex64"]),
        (2, &["half", "float16", "bfloat16", "int16", "uint16", "qint16", "quint16"]),
        (1, &["bool", "int8", "uint8", "qint8", "quint8", "float8"]),
        (4, &["float", "int32", "uint32", "qint32"]),
    ];
    sizes
        .into_iter()
        .find(|(_, names)| names.iter().any(|name| text.starts_with(name)))
        .map(|(size, _)| size)
}

fn tensor_by_shape(rest: &str) -> Option<Message> {
    let text = rest.split("oomwhen").next()?;
    let device = text.split_once("device:").map_or("", |(_, device)| device);
    let allocator = device.split_once("byallocator").map_or("", |(_, name)| name);
    let is_host = device.starts_with("cpu")
        || ["gpuhost", "cudahost"].iter().any(|name| allocator.starts_with(name));
    let framework = if is_host { Framework::Host } else { Framework::TensorFlow };
    let request = || {
        let (shape, rest) = text.split_once("shape[")?.1.split_once(']')?;
        let mut lengths = shape.split_terminator(',').map(|length| length.parse::<u64>().ok());
        let element = element_size(rest.strip_prefix("andtype")?)?;
        lengths.try_fold(element, |size, length| Some(size.saturating_mul(length?).min(LARGEST)))
    };
    request().map_or(Message::bare(framework), |request| {
        Message::of_request(framework, request, Weight::Whole)
    })
}

/// The size that a text begins with, or better the exact one in brackets after it.
fn exact_size(text: &str) -> Option<u64> {
    let rounded = leading_size(text)?;
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '.' || c == ',');
    let is_next = text.len() - rest.len() < 16;
    Some(rest.strip_prefix('(').filter(|_| is_next).and_then(leading_size).unwrap_or(rounded))
}

/// Whether what follows "trying to allocate" is of a request that its caller can do without, as in
/// autotuning.
pub(super) fn is_harmless(rest: &str) -> bool {
    let line = &rest[..rest.floor_char_boundary(60)];
    let line = line.to_ascii_lowercase().replace('_', "");
    ["freedbycount", "thecallerindicates"].iter().any(|words| line.contains(words))
}

fn bfc_warning(rest: &str) -> Option<Message> {
    if is_harmless(rest) {
        // The remark counts beside the size, or a reading that garbles it into a failure would do
        // better.
        return Message::new(Framework::Xla, None, Weight::Harmless, 2);
    }
    let line = &rest[..rest.len().min(60)];
    let exact = || line.split_once("(roundedto")?.1.split_once(')')?.0.parse::<u64>().ok();
    let request = exact().or_else(|| leading_size(rest))?;
    Message::of_request(Framework::Xla, request.min(LARGEST), Weight::Whole)
}

fn xla(rest: &str) -> Option<Message> {
    Message::of_request(Framework::Xla, exact_size(rest)?, Weight::Whole)
}

/// The driver's refusal, as TensorFlow and JAX log it.
fn pool_growth(rest: &str) -> Option<Message> {
    let cause = &rest[..rest.len().min(120)];
    let size = exact_size(cause.split("fromdevice").next()?);
    let is_drivers = ["fromdevice", "outofmemory"].iter().any(|words| cause.contains(words));
    let framework =
        if cause.contains("bytesonhost") { Framework::Host } else { Framework::DriverUnderXla };
    Message::of_request(framework, size.filter(|_| is_drivers)?, Weight::Partial)
}

fn driver(_: &str) -> Option<Message> {
    Message::bare(Framework::Driver)
}

fn mention(rest: &str) -> Option<Message> {
    let is_failure = !rest.strip_prefix("tryingtoallocate").is_some_and(is_harmless);
    Message::new(Framework::Unknown, None, Weight::Mention, 0).filter(|_| is_failure)
}

/// Each with its place, in the order of the log.
pub(super) fn messages(reading: &str) -> Vec<(usize, Message)> {
    let of_wording = |(opening, read): (&'static str, Reader)| {
        reading.rmatch_indices(opening).take(MOST_MESSAGES).filter_map(move |(place, _)| {
            let rest = &reading[place + opening.len()..];
            Some((place, read(&rest[..rest.len().min(LONGEST_MESSAGE)])?))
        })
    };
    let mut found: Vec<_> = WORDINGS.iter().copied().flat_map(of_wording).collect();
    found.sort_by_cached_key(|&(place, _)| place);
    found
}
