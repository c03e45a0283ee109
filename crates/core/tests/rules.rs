//! Rules that the recorded traces cannot show: older releases, refused options and the textbook
//! allocators.

use millpond_core::alloc::*;
use millpond_core::units::{GIB, MIB};

fn caching(conf: &str, release: &str) -> Result<Caching, BadSetting> {
    CachingConfig::parse(conf, release.parse()?).map(Caching::new)
}

fn take(allocator: &mut dyn Allocator, device: &mut MockDevice, size: u64) -> Block {
    allocator.allocate(device, size, StreamId::DEFAULT).unwrap().unwrap()
}

#[test]
fn ties_follow_the_release() {
    // The older segment lies at the higher address, and within it the higher block was split off
    // first.
    let winner = |release| {
        let mut allocator = caching("", release).unwrap();
        let mut high = MockDevice::new(GIB).starting_at(1 << 40);
        let mut low = MockDevice::new(GIB);
        let [first, second, _, third, _] =
            [4 * MIB; 5].map(|size| take(&mut allocator, &mut high, size).address);
        let [newer, _, _] =
            [4 * MIB, 4 * MIB, 12 * MIB].map(|size| take(&mut allocator, &mut low, size).address);
        allocator.free(&mut high, first).unwrap();
        allocator.free(&mut high, second).unwrap();
        let [again, _] = [4 * MIB; 2].map(|size| take(&mut allocator, &mut high, size).address);
        for address in [again, third, newer] {
            allocator.free(&mut high, address).unwrap();
        }
        let chosen = take(&mut allocator, &mut high, 4 * MIB).address;
        [newer, third, again].iter().position(|&address| address == chosen).unwrap()
    };
    assert_eq!(["2.11", "2.12.1", "2.13"].map(winner), [0, 1, 2]);
}

#[test]
fn old_releases_round_differently() {
    let block = |conf, release, size| {
        take(&mut caching(conf, release).unwrap(), &mut MockDevice::new(GIB), size).size
    };
    assert_eq!(
        ["2.3", "2.4"].map(|release| block("roundup_power2_divisions:1", release, 513)),
        [513, 1024]
    );
    let list = "roundup_power2_divisions:[2:2,>:8]";
    assert_eq!(
        ["2.9", "2.10"].map(|release| block(list, release, 2 * MIB + 1)),
        [9 * MIB / 4, 3 * MIB]
    );
}

#[test]
fn bad_options_are_refused_by_name() {
    for (conf, release, cause) in [
        ("max_split_size_mb:19", "2.16", "at least 20"),
        ("max_split_size_mb:20", "2.9", "at least 21"),
        ("max_split_size_mb:32,large_segment_size_mb:64", "2.16", "at least 64"),
        ("large_segment_size_mb:10", "2.16", "above 10"),
        ("large_segment_size_mb:32", "2.10", "2.11 or later"),
        ("expandable_segments:true", "2.16", "True or False"),
        ("expandable_segments=True", "2.16", "colon"),
        ("garbage_collection_threshold:1", "2.16", "between 0 and 1"),
        ("roundup_power2_divisions:[2:3]", "2.16", "power of two"),
        ("roundup_power2_divisions:[2:4", "2.16", "closing"),
        ("backend:cudaMallocAsync", "2.16", "native"),
        ("pinned_bogus:1", "2.16", "no such key"),
        ("pinned_num_register_threads:3", "2.16", "power of two"),
        ("pinned_num_register_threads:256", "2.16", "at most 128"),
        ("pinned_use_cuda_host_register:yes", "2.16", "True or False"),
        ("pinned_reserve_segment_size_mb:0", "2.16", "above 0"),
        ("expandable_segments_reserve_by_class:0.5", "2.16", "list"),
        (",max_split_size_mb:64", "2.16", "stray comma"),
        ("max_split_size_mb:64,,", "2.16", "stray comma"),
        ("max_split_size_mb:64;expandable_segments:True", "2.16", "put a comma"),
        ("max_split_size_mb:10,max_split_size_mb:64", "2.16", "at least 20"),
        ("colour:blue", "2.16", "colour"),
        ("", "1.13", "2.1 to 2.16"),
    ] {
        let message = caching(conf, release).err().expect(conf).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

/// PyTorch 2.16 accepted each of these.
#[test]
fn what_pytorch_accepts_is_accepted_and_keeps_the_other_options() {
    let parse = |conf: &str| CachingConfig::parse(conf, "2.16".parse().unwrap()).unwrap();
    for conf in [
        " backend:native, pinned_num_register_threads:8, max_split_size_mb:128,",
        "throw_on_cudamalloc_oom:False,max_split_size_mb:128",
        "max_split_size_mb:128,release_lock_on_hipmalloc:True,pinned_max_cached_size_mb:0",
        "expandable_segments_reserve:0.5,expandable_segments_reserve_by_class:[a:0.5,b:4G],\
         max_split_size_mb:128",
        "max_split_size_mb:128MB",
        "max_split_size_mb:128.5",
    ] {
        assert_eq!(parse(conf), parse("max_split_size_mb:128"), "{conf}");
    }
}

#[test]
fn the_message_gives_the_segment_not_the_request() {
    let mut allocator = caching("per_process_memory_fraction:0.5", "2.16").unwrap();
    let mut device = MockDevice::new(2 * GIB);
    take(&mut allocator, &mut device, 1010 * MIB);
    assert_eq!(
        allocator
            .allocate(&mut device, 3 * MIB, StreamId::DEFAULT)
            .unwrap_err()
            .to_string()
            .split(" Try ")
            .next()
            .unwrap(),
        "CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has a total capacity of 2.00 GiB \
         of which 1.01 GiB is free. 1024.00 MiB allowed; Of the allocated memory 1010.00 MiB is \
         allocated by PyTorch, and 0 bytes is reserved by PyTorch but unallocated."
    );
}

#[test]
fn first_fit_takes_the_lowest_hole_and_best_fit_the_tightest() {
    let chosen = [FitRule::First, FitRule::Best].map(|rule| {
        let mut allocator = Fit::new(rule);
        let mut device = MockDevice::new(GIB);
        let blocks = [320, 16, 112, 16].map(|size| take(&mut allocator, &mut device, size).address);
        allocator.free(&mut device, blocks[0]).unwrap();
        allocator.free(&mut device, blocks[2]).unwrap();
        take(&mut allocator, &mut device, 100).address - blocks[0]
    });
    assert_eq!(chosen, [0, 336]);
}

#[test]
fn buddy_does_not_merge_neighbours_that_are_not_twins() {
    let mut allocator = Buddy::default();
    let mut device = MockDevice::new(4096);
    let blocks = [1000; 4].map(|size| take(&mut allocator, &mut device, size).address);
    allocator.free(&mut device, blocks[1]).unwrap();
    allocator.free(&mut device, blocks[2]).unwrap();
    assert!(allocator.allocate(&mut device, 2048, StreamId::DEFAULT).is_err());
    allocator.free(&mut device, blocks[3]).unwrap();
    assert_eq!(take(&mut allocator, &mut device, 2048).address, blocks[2]);
}

#[test]
fn a_pinned_block_waits_for_the_streams_that_copied_it() {
    let mut allocator = PinnedHost::default();
    let mut device = MockDevice::new(GIB);
    let first = take(&mut allocator, &mut device, 3000);
    allocator.record_stream(first.address, StreamId::DEFAULT);
    allocator.free(&mut device, first.address).unwrap();
    assert_ne!(take(&mut allocator, &mut device, 4000), first);
    device.sync(StreamId::DEFAULT);
    assert_eq!((take(&mut allocator, &mut device, 4000), first.size), (first, 4096));
}
