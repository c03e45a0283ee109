//! Jobs for a visitor who has no file. Each is a scenario, which the worker runs to make its
//! snapshot.

pub struct Sample {
    /// For links.
    pub id: &'static str,
    pub title: &'static str,
    pub program: &'static str,
    /// Whether only its error message is read.
    pub is_message: bool,
}

const FRAGMENTED: &str = include_str!(concat!(env!("EXAMPLES"), "/jobs/fragmented.py"));
const LEAK: &str = include_str!(concat!(env!("EXAMPLES"), "/jobs/leak.py"));

pub static SAMPLES: [Sample; 3] = [
    Sample {
        id: "fragmented",
        title: "A training job that fragments",
        program: FRAGMENTED,
        is_message: false,
    },
    Sample { id: "leak", title: "A job that leaks", program: LEAK, is_message: false },
    Sample { id: "message", title: "Only an error message", program: FRAGMENTED, is_message: true },
];

pub fn find(id: &str) -> Option<&'static Sample> {
    SAMPLES.iter().find(|sample| sample.id == id)
}
