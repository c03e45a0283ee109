//! PyTorch's out-of-memory message, however a terminal or a job's log has left it.

use super::verdict::Figures;

/// Every wording since 2019 names its figures with these. Other words, such as a log's prefixes, are passed over.
const VOCABULARY: &str =
    "allocate capacity capacty total free already allocated PyTorch private reserved cached allowed";
const LONGEST_MESSAGE: usize = 2_000;
const MOST_TRIED: usize = 1_000;

/// A number and its unit, in bytes.
pub(super) fn size(number: &str, unit: &str) -> Option<u64> {
    let power =
        ["B", "KiB", "MiB", "GiB", "TiB"].iter().position(|&own| own == unit).or((unit == "bytes").then_some(0))?;
    Some(((number.parse::<f64>().ok()? * 1024f64.powi(power as i32)) as u64).min(1 << 60))
}

pub(super) fn without_colours(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or("");
    let rest = parts.map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest));
    [first].into_iter().chain(rest).collect()
}

/// Each size, with the known words that follow it. The first has only words.
fn sizes(message: &str) -> Vec<(u64, Vec<&str>)> {
    let (mut found, mut number) = (vec![(0, Vec::new())], None);
    for word in message.split(|c: char| c.is_whitespace() || "(),;".contains(c)).map(|word| word.trim_end_matches('.'))
    {
        if word.starts_with(|c: char| c.is_ascii_digit()) && word.parse::<f64>().is_ok() {
            number = Some(word);
        } else if let Some(bytes) = number.and_then(|number| size(number, word)) {
            found.push((bytes, Vec::new()));
            number = None;
        } else if VOCABULARY.split(' ').any(|known| known == word) {
            found.last_mut().into_iter().for_each(|(_, words)| words.push(word));
        }
    }
    found
}

/// With how many figures were found.
fn figures(message: &str) -> Option<(Figures, usize)> {
    let sizes = sizes(message);
    // Every wording ends with its cached or reserved bytes. What follows is other output.
    let last = sizes.iter().skip(1).position(|(_, words)| matches!(words.first(), Some(&("cached" | "reserved"))));
    let sizes = &sizes[..last.map_or(sizes.len(), |last| last + 2)];
    let before = |words: &[&str]| sizes[1..].iter().find(|(_, own)| own.starts_with(words)).map(|&(bytes, _)| bytes);
    let after = |word: &str| sizes.windows(2).find(|pair| pair[0].1.last() == Some(&word)).map(|pair| pair[1].0);
    let request = sizes.get(1).filter(|_| sizes[0].1 == ["allocate"])?.0;
    let capacity = before(&["total", "capacity"])
        .filter(|_| message.contains("already"))
        .and(sizes.get(2).map(|&(bytes, _)| bytes));
    let capacity = capacity.or_else(|| after("capacity")).or_else(|| after("capacty"));
    let in_use = before(&["already"]).or_else(|| before(&["allocated", "PyTorch"]));
    let of_total = || Some(before(&["reserved", "total"])?.saturating_sub(in_use?));
    let cached = before(&["cached"]).or_else(|| before(&["reserved", "PyTorch"])).or_else(of_total);
    let (parts, limit) = ([capacity, before(&["free"]), in_use, cached], before(&["allowed"]));
    let [capacity, device_free, in_use, cached] = parts.map(|part| part.unwrap_or(0));
    let (is_incomplete, found) = (parts.contains(&None), parts.iter().chain([&limit]).flatten().count());
    let own = Figures {
        request,
        growth: request,
        capacity,
        device_free,
        in_use,
        cached,
        limit,
        is_incomplete,
        ..Figures::default()
    };
    // What is missing could change any verdict.
    Some((if is_incomplete { Figures { request, is_incomplete, ..Figures::default() } } else { own }, found))
}

/// The last whole message, or else the last. A line may have been broken between words or within one, so both are tried.
pub(super) fn read(text: &str) -> Option<Figures> {
    let last_in = |text: String| {
        let starts = text.rmatch_indices("Tried").take(MOST_TRIED).map(|(start, _)| start);
        let message =
            |start: usize| text[start..text.floor_char_boundary(start + LONGEST_MESSAGE)].split("Tried").nth(1);
        starts.filter_map(|start| figures(message(start)?)).min_by_key(|(figures, _)| figures.is_incomplete)
    };
    let readings = [" ", ""].into_iter().filter_map(|joint| last_in(text.replace('\n', joint)));
    readings.max_by_key(|&(_, found)| found).map(|(figures, _)| figures)
}
