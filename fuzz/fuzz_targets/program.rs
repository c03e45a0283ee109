//! Python, and with it the format strings and other small languages that the library reads.

#![no_main]

libfuzzer_sys::fuzz_target!(|source: &str| {
    let run = pollster::block_on(millpond_script::run(source, &millpond_fuzz::brief()));
    millpond_fuzz::draw(run.recording);
});
