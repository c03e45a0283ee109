//! Schedules, printed again and followed.

#![no_main]

use millpond_gpu_sim::Schedule;

const PROGRAM: &str = include_str!("reuse_race.py");

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(schedule) = text.parse::<Schedule>() else { return };
    assert_eq!(schedule.to_string().parse().as_ref(), Ok(&schedule));
    let mut options = millpond_fuzz::brief();
    options.schedule = schedule;
    pollster::block_on(millpond_script::run(PROGRAM, &options));
});
