//! The out-of-memory errors of each framework. All text here is a [reading](wrapping::readings): lower case, no spaces.

use super::advice::{Build, Framework};
use super::figure::{LARGEST, leading_size, trailing_size};
use super::verdict::Figures;
use super::wrapping;
use std::cmp::Reverse;

const LONGEST_MESSAGE: usize = 1_500;
/// Of each wording, counted from the end.
const MOST_MESSAGES: usize = 64;

/// One report of a failure.
#[derive(Debug, Clone, Copy)]
pub(super) struct Message {
    pub framework: Framework,
    /// `None` if not even the request is given.
    pub figures: Option<Figures>,
    weight: Weight,
    /// How many figures were found.
    found: usize,
}

/// One failure leaves several lines in a log. The last of the weightiest is explained.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// It only says "out of memory".
    Mention,
    /// It says whose error it is, and no more.
    Named,
    /// It is cut short, or it is a warning that a job may outlive.
    Partial,
    Whole,
}

impl Message {
    fn bare(framework: Framework) -> Option<Self> {
        Some(Self { framework, figures: None, weight: Weight::Named, found: 0 })
    }

    fn of_request(framework: Framework, request: u64, weight: Weight) -> Option<Self> {
        let figures = Figures::of_request_on(request, None);
        Some(Self { framework, figures: Some(figures), weight, found: 1 })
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
    ("exhausted:outofmemoryallocating", xla),
    ("buffer:attemptingtoallocate", xla),
    ("cumemallocasyncfailedtoallocate", xla),
    ("resourceexhaustederror", |_| Message::bare(Framework::TensorFlow)),
    ("failedtoallocate", pool_growth),
    ("failedtoalloc", pool_growth),
    ("outofmemoryallocating", |rest| Message::of_request(Framework::Driver, leading_size(rest)?, Weight::Partial)),
    ("cudaerror:outofmemory", driver),
    ("drivererror:outofmemory", driver),
    ("hiperror:outofmemory", driver),
    ("cudaerroroutofmemory", driver),
    ("cudaruntimeerror(2)", driver),
    ("cudaerrormemoryallocation", driver),
    ("statusallocfailed", driver),
    ("mpsbackendoutofmemory", |_| Message::bare(Framework::Mps)),
    ("cudaoutofmemory", |_| Message::bare(Framework::PyTorch(Build::Usual))),
    ("outofmemory", |_| Message::bare(Framework::Unknown).map(|bare| Message { weight: Weight::Mention, ..bare })),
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
    let ends = ["cached)", "reservedintotal", "isreservedby"].map(|words| Some(text.find(words)? + words.len()));
    let text = &text[..ends.into_iter().flatten().min().unwrap_or(text.len())];
    let capacity = after(text, "capacityof").or_else(|| after(text, "capactyof"));
    let framework =
        if capacity.is_none() && text.contains("(gpu") { Framework::PyTorch(Build::Old) } else { framework };
    let capacity = capacity.or_else(|| before(text, "totalcapacity"));
    let free = before(text, "isfree").or_else(|| before(text, "free"));
    let allocated = before(text, "isallocatedby").or_else(|| before(text, "alreadyallocated"));
    let of_total = || Some(before(text, "reservedintotal")?.saturating_sub(allocated?));
    let cached = before(text, "isreservedby").or_else(|| before(text, "cached")).or_else(of_total);
    let limit = before(text, "allowed");
    // PyTorch counts what lies idle in private pools as allocated.
    let pooled = before(text, "allocatedinprivatepools");
    let found = 1 + [capacity, free, allocated, cached, limit, pooled].iter().flatten().count();
    let (Some(capacity), Some(device_free), Some(allocated), Some(cached)) = (capacity, free, allocated, cached) else {
        let figures = Figures::of_request_on(request, capacity);
        return Some(Message { framework, figures: Some(figures), weight: Weight::Partial, found });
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
    Some(Message { framework, figures: Some(figures), weight: Weight::Whole, found })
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
    Some(Message { framework: Framework::Mps, figures: Some(figures), weight: Weight::Whole, found: 4 })
}

/// It never says how much the driver's pool has cached, and some releases give no figure at all.
fn malloc_async(rest: &str) -> Option<Message> {
    let framework = Framework::MallocAsync;
    let Some(request) = after(rest, "requested:") else { return Message::bare(framework) };
    let capacity = after(rest, "devicelimit:");
    let figures = Some(Figures::of_request_on(request, capacity));
    Some(Message { framework, figures, weight: Weight::Whole, found: 1 + usize::from(capacity.is_some()) })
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
    sizes.into_iter().find(|(_, names)| names.iter().any(|name| text.starts_with(name))).map(|(size, _)| size)
}

fn tensor_by_shape(rest: &str) -> Option<Message> {
    let text = rest.split("oomwhen").next()?;
    let device = text.split_once("device:").map_or("", |(_, device)| device);
    let framework = if device.starts_with("cpu") { Framework::Host } else { Framework::TensorFlow };
    let request = || {
        let (shape, rest) = text.split_once("shape[")?.1.split_once(']')?;
        let mut lengths = shape.split_terminator(',').map(|length| length.parse::<u64>().ok());
        let element = element_size(rest.strip_prefix("andtype")?)?;
        lengths.try_fold(element, |size, length| Some(size.saturating_mul(length?).min(LARGEST)))
    };
    request().map_or(Message::bare(framework), |request| Message::of_request(framework, request, Weight::Whole))
}

/// The size that a text begins with, or better the exact one in brackets after it.
fn exact_size(text: &str) -> Option<u64> {
    let rounded = leading_size(text)?;
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '.' || c == ',');
    let is_next = text.len() - rest.len() < 16;
    Some(rest.strip_prefix('(').filter(|_| is_next).and_then(leading_size).unwrap_or(rounded))
}

fn bfc_warning(rest: &str) -> Option<Message> {
    let line = &rest[..rest.len().min(60)];
    let exact = || line.split_once("(roundedto")?.1.split_once(')')?.0.parse::<u64>().ok();
    // This form is for a request that its caller can do without.
    let request = exact().or_else(|| leading_size(rest)).filter(|_| !line.contains("freedbycount"))?;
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
    Message::of_request(Framework::DriverUnderXla, size.filter(|_| is_drivers)?, Weight::Partial)
}

fn driver(_: &str) -> Option<Message> {
    Message::bare(Framework::Driver)
}

/// Each with its place.
fn messages(reading: &str) -> Vec<(usize, Message)> {
    let of_wording = |(opening, read): (&'static str, Reader)| {
        reading.rmatch_indices(opening).take(MOST_MESSAGES).filter_map(move |(place, _)| {
            let rest = &reading[place + opening.len()..];
            Some((place, read(&rest[..rest.len().min(LONGEST_MESSAGE)])?))
        })
    };
    WORDINGS.iter().copied().flat_map(of_wording).collect()
}

fn has_windows_path(text: &str) -> bool {
    text.match_indices(":\\").any(|(place, _)| {
        let mut earlier = text[..place].chars().rev();
        let is_drive = earlier.next().is_some_and(|c| c.is_ascii_alphabetic());
        is_drive && earlier.next().is_none_or(|c| !c.is_alphanumeric()) && !text[place..].starts_with(":\\n")
    })
}

/// What the rest of the log shows of whose message it is.
fn in_context(message: &Message, reading: &str, text: &str) -> Framework {
    let has = |words: &[&str]| words.iter().any(|word| reading.contains(word));
    match message.framework {
        Framework::PyTorch(_) if has(&["hipoutofmemory"]) => Framework::PyTorch(Build::Rocm),
        Framework::PyTorch(_) if has(&["xpuoutofmemory"]) => Framework::PyTorch(Build::Xpu),
        Framework::PyTorch(_)
            if has_windows_path(text)
                || text.contains("expandable_segments not supported")
                || has(&["expandablesegmentsnotsupported"])
                || message.figures.is_some_and(|figures| figures.excess() > 0) =>
        {
            Framework::PyTorch(Build::WithoutExpandable)
        }
        // JAX's own logs name TensorFlow, from which it was once built.
        Framework::Xla if has(&["jax", "xlaruntimeerror"]) => Framework::Jax,
        Framework::Xla if has(&["tensorflow", "resourceexhaustederror"]) => Framework::TensorFlow,
        Framework::Unknown if has(&["jaxlib", "jax.errors", "xlaruntimeerror"]) => Framework::Jax,
        Framework::Unknown if has(&["bfc)ranout"]) => Framework::Xla,
        other => other,
    }
}

/// The failure that a log ends in, under the reading of it that yields the most.
pub(super) fn read(text: &str) -> Option<Message> {
    let yields = |found: &[(usize, Message)]| {
        (found.iter().map(|(_, message)| message.found).sum::<usize>(), found.iter().map(|(_, own)| own.weight).max())
    };
    let readings = wrapping::readings(text).map(|reading| (messages(&reading), reading));
    let (found, reading) = readings.min_by_key(|(found, _)| Reverse(yields(found)))?;
    let (_, message) = found.into_iter().max_by_key(|&(place, message)| (message.weight, place))?;
    Some(Message { framework: in_context(&message, &reading, text), ..message })
}
