#![cfg(not(target_arch = "wasm32"))]

use millpond_core::service::*;
use proptest::prelude::*;
use std::cell::RefCell;
use std::rc::Rc;

const FAST: Link = Link { latency: 1_000, bandwidth: 100.0, is_direct: false };

fn options(edit: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    options.max_outstanding_requests = 100;
    options.heartbeat = 100_000_000;
    edit(&mut options);
    options
}

fn open(cluster: Cluster, edit: impl FnOnce(&mut ReadOptions)) -> Result<Service, Status> {
    let mut transports = Transports::default();
    transports.register("fast", FAST.factory());
    Service::new(cluster, options(edit), transports, IteratorContext::default())
}

fn offering(protocol: &str, workers: usize) -> Cluster {
    let mut cluster = Cluster::new(workers, 10, Policy::Data);
    cluster.workers.iter_mut().for_each(|worker| worker.servers.push(Server::new(protocol)));
    cluster
}

/// Each element with its worker, until the end or until it is clear that there will be none.
fn drain(service: &mut Service) -> Result<Vec<(u64, usize)>, Status> {
    let mut all = Vec::new();
    while let Next::Element(element) = service.wait_for_next()? {
        all.push((element.value, element.worker));
    }
    Ok(all)
}

fn sorted(service: &mut Service) -> Vec<u64> {
    let mut values: Vec<u64> =
        drain(service).unwrap().into_iter().map(|(value, _)| value).collect();
    values.sort_unstable();
    values
}

fn of_kind(log: &[Happening], kind: Kind) -> Vec<&Happening> {
    log.iter().filter(|happening| happening.kind == kind).collect()
}

fn ten() -> Vec<u64> {
    (0..10).collect()
}

#[test]
fn each_policy_shards_as_it_says() {
    let service = |workers, policy| open(Cluster::new(workers, 10, policy), |_| {}).unwrap();
    let mut alone = service(1, Policy::Off);
    assert_eq!(drain(&mut alone).unwrap(), (0..10).map(|value| (value, 0)).collect::<Vec<_>>());
    assert!(matches!(alone.try_next(), Ok(Next::End)));
    assert_eq!(sorted(&mut service(3, Policy::Dynamic)), ten());
    let shards = drain(&mut service(3, Policy::FileOrData)).unwrap();
    assert!(shards.len() == 10 && shards.iter().all(|&(value, worker)| value % 3 == worker as u64));
    assert_eq!(
        sorted(&mut service(3, Policy::Off)),
        (0..30).map(|index| index / 3).collect::<Vec<_>>()
    );
    assert_eq!(
        open(Cluster::new(3, 10, Policy::File), |_| {}).err().unwrap().code,
        Code::InvalidArgument
    );
}

#[test]
fn the_buffer_is_reported_and_bounded() {
    let mut service =
        open(Cluster::new(3, 10, Policy::Off), |options| options.max_outstanding_requests = 2)
            .unwrap();
    service.advance_to(5_000_000_000);
    assert_eq!(service.take_happenings(), []);
    service.wait_for_next().unwrap();
    service.advance_to(9_000_000_000);
    let log = service.take_happenings();
    assert_eq!([Kind::Buffered, Kind::Delivered].map(|kind| of_kind(&log, kind).len()), [3, 1]);
}

#[test]
fn cancelling_comes_before_an_error_and_an_error_before_the_buffer() {
    let mut service = open(Cluster::new(1, 10, Policy::Off), |_| {}).unwrap();
    service.inject(0, 0, Fault::FailRead { code: Code::DataLoss, after: 4 }).unwrap();
    service.wait_for_next().unwrap();
    service.advance_to(1_000_000_000);
    let error = service.try_next().err().unwrap();
    assert!(
        error.code == Code::DataLoss
            && error.message.starts_with("Failed to get element from worker 0: ")
    );
    for mut service in [service, open(Cluster::new(1, 10, Policy::Off), |_| {}).unwrap()] {
        service.cancel();
        assert_eq!(
            service.try_next().err(),
            Some(Code::Cancelled.with("Data service iterator was cancelled"))
        );
    }
}

#[test]
fn validation_comes_first() {
    let complaint = |cluster: Cluster, edit: fn(&mut ReadOptions)| {
        open(cluster, edit)
            .err()
            .filter(|error| error.code == Code::InvalidArgument)
            .unwrap()
            .message
    };
    let remote = |policy| Cluster::new(0, 10, policy);
    let mut local = Cluster::new(1, 10, Policy::Off);
    local.workers[0].is_local = true;
    assert!(
        complaint(remote(Policy::Off), |options| options.target = Target::Local)
            .starts_with("Local reads require local tf.data workers")
    );
    assert!(
        complaint(remote(Policy::Hint), |options| options.target = Target::Local)
            .starts_with("Static sharding policy <HINT> requires local")
    );
    assert!(
        complaint(local.clone(), |options| (options.target, options.is_coordinated) =
            (Target::Local, true))
        .starts_with("Coordinated reads require")
    );
    assert!(
        complaint(local.clone(), |options| options.uses_cross_trainer_cache = true)
            .starts_with("Cross-trainer caching")
    );
    assert!(complaint(local, |options| options.max_outstanding_requests = 0).contains("positive"));
    assert_eq!(
        ["", "any", "Local"].map(|text| text.parse::<Target>().unwrap()),
        [Target::Auto, Target::Any, Target::Local]
    );
    assert_eq!("near".parse::<Target>().unwrap_err().message, "Unrecognized target workers: near");
}

#[test]
fn the_target_chooses_the_workers() {
    let mut cluster = Cluster::new(3, 1, Policy::Off);
    cluster.workers[0].is_local = true;
    cluster.workers[0].is_colocated = true;
    cluster.workers[1].is_colocated = true;
    let links = [Target::Any, Target::Auto, Target::Local].map(|target| {
        let mut service = open(cluster.clone(), |options| options.target = target).unwrap();
        drain(&mut service).unwrap();
        of_kind(&service.take_happenings(), Kind::Connected)
            .iter()
            .map(|link| format!("{}{}", link.worker, link.text))
            .collect::<Vec<_>>()
            .join(" ")
    });
    assert_eq!(links, ["0grpc 1grpc 2grpc", "0grpc 2grpc", "0local"]);
}

#[test]
fn a_protocol_that_cannot_be_made_falls_back_unless_it_was_named_and_is_not_offered() {
    let named = |name: &'static str| {
        move |options: &mut ReadOptions| options.protocol = Some(name.to_owned())
    };
    let error =
        drain(&mut open(Cluster::new(3, 10, Policy::Data), named("fast")).unwrap()).unwrap_err();
    assert_eq!(
        error,
        Code::NotFound.with("Protocol 'fast' is not available for worker 'worker 0'.")
    );
    let mut incompatible = open(offering("fast", 3), named("fast")).unwrap();
    (0..3).for_each(|worker| incompatible.inject(0, worker, Fault::Incompatible).unwrap());
    for (mut service, why) in [
        (
            open(Cluster::new(3, 10, Policy::Data), |options| {
                options.default_protocol = "fast".to_owned()
            })
            .unwrap(),
            "does not offer",
        ),
        (
            open(offering("odd", 3), named("odd")).unwrap(),
            "No data transfer client factory has been registered for name odd",
        ),
        (incompatible, "incompatible"),
    ] {
        assert_eq!(sorted(&mut service), ten());
        let log = service.take_happenings();
        assert_eq!(
            of_kind(&log, Kind::FellBack)
                .iter()
                .filter(|fallback| fallback.text.contains(why))
                .count(),
            3
        );
        assert!(of_kind(&log, Kind::Connected).iter().all(|link| link.text == "grpc"));
    }
    assert!(!Transports::default().register("grpc", FAST.factory()));
}

#[test]
fn the_code_of_a_failed_read_decides_between_a_pause_and_a_fallback() {
    let log = |code| {
        let mut service =
            open(offering("fast", 2), |options| options.protocol = Some("fast".to_owned()))
                .unwrap();
        service.inject(0, 1, Fault::FailRead { code, after: 2 }).unwrap();
        assert_eq!(sorted(&mut service), ten());
        service.take_happenings()
    };
    let internal = log(Code::Internal);
    let unavailable = log(Code::Unavailable);
    assert_eq!(
        of_kind(&internal, Kind::FellBack)
            .iter()
            .map(|fallback| fallback.worker)
            .collect::<Vec<_>>(),
        [1]
    );
    assert_eq!(
        (of_kind(&internal, Kind::Retrying).len(), of_kind(&unavailable, Kind::FellBack).len()),
        (0, 0)
    );
    let [failed] = of_kind(&unavailable, Kind::Retrying)[..] else { panic!("one read fails") };
    let again = of_kind(&unavailable, Kind::ReadBegan)
        .into_iter()
        .find(|read| read.worker == 1 && read.time >= failed.time)
        .unwrap();
    assert!((1_000_000..=1_400_000).contains(&(again.time - failed.time)));
}

#[derive(Default)]
struct SecondGpu(RefCell<Vec<String>>);

impl Accelerator for SecondGpu {
    fn gpu_id(&self) -> u32 {
        1
    }

    fn copy_in(&self, element: u64, _: &Payload) {
        self.0.borrow_mut().push(format!("copy {element}"));
    }

    fn release_after_stream(&self, _: &Payload) {
        self.0.borrow_mut().push("release".to_owned());
    }
}

impl DeviceAllocator for SecondGpu {
    fn allocate(&self, element: u64, _: u64) -> Result<Payload, Status> {
        self.0.borrow_mut().push("allocate".to_owned());
        if element == 7 { Err(Code::ResourceExhausted.with("full")) } else { Ok(Rc::new(element)) }
    }
}

#[test]
fn the_device_reaches_the_factory_and_a_cpu_falls_back() {
    let gpu = Rc::new(SecondGpu::default());
    let seen = Rc::new(RefCell::new(Vec::new()));
    let mut transports = Transports::default();
    let own = seen.clone();
    transports.register(
        "mine",
        Rc::new(move |config| {
            own.borrow_mut().push((
                config.context.accelerator.as_ref().map(|device| device.gpu_id()),
                config.context.allocator.is_some(),
            ));
            Link::DIRECT.factory()(config)
        }),
    );
    for context in [
        IteratorContext { accelerator: Some(gpu.clone()), allocator: Some(gpu.clone()) },
        IteratorContext::default(),
    ] {
        let named = options(|options| options.protocol = Some("mine".to_owned()));
        let mut service =
            Service::new(offering("mine", 1), named, transports.clone(), context).unwrap();
        assert_eq!(sorted(&mut service), ten());
        assert_eq!(of_kind(&service.take_happenings(), Kind::FellBack).len(), 1);
    }
    assert_eq!(*seen.borrow(), [(Some(1), true), (None, false)]);
    assert_eq!(
        (&gpu.0.borrow()[..3], gpu.0.borrow().len()),
        (&["allocate", "copy 0", "release"].map(String::from)[..], 7 * 3 + 1)
    );
}

#[test]
fn a_dead_worker_means_no_end_and_a_late_one_is_heard_of_at_a_heartbeat() {
    let mut service = open(Cluster::new(2, 10, Policy::Data), |_| {}).unwrap();
    service.inject(0, 1, Fault::Die).unwrap();
    assert_eq!(sorted(&mut service), [0, 2, 4, 6, 8]);
    assert!(matches!(service.try_next(), Ok(Next::Never(why)) if why.contains("worker 1 is dead")));
    assert!(service.add_worker(Worker::default()).is_err());

    let mut service = open(Cluster::new(0, 10, Policy::Dynamic), |_| {}).unwrap();
    assert!(matches!(service.try_next(), Ok(Next::Never(_))));
    service.add_worker(Worker::default()).unwrap();
    assert_eq!(sorted(&mut service), ten());
    assert_eq!(of_kind(&service.take_happenings(), Kind::Connected)[0].time, 100_000_000);
}

fn faults() -> impl Strategy<Value = Fault> {
    let failing =
        (prop::sample::select(&[Code::Unavailable, Code::Aborted, Code::Cancelled][..]), 0..4u64);
    prop_oneof![
        (1.0..5.0).prop_map(Fault::Slow),
        (0..9_000_000u64).prop_map(Fault::Restart),
        failing.prop_map(|(code, after)| Fault::FailRead { code, after }),
        Just(Fault::Incompatible),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(5),
        cases: 600,
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn each_policy_keeps_its_guarantee_under_faults(
        policy in prop::sample::select(Policy::ALL),
        workers in 1..5usize,
        elements in 0..40u64,
        limit in 1..7i64,
        files in 4..9u64,
        split_size in 1..6u64,
        pause in 0..3_000_000u64,
        faults in prop::collection::vec((0..30_000_000u64, 0..4usize, faults()), 0..6),
    ) {
        let mut cluster = offering("fast", workers);
        cluster.policy = policy;
        cluster.elements = Some(elements);
        cluster.files = files;
        cluster.split_size = split_size;
        cluster.jitter = 0.5;
        let mut service = open(cluster, |options| {
            options.max_outstanding_requests = limit;
            options.protocol = Some("fast".to_owned());
        })
        .unwrap();
        faults
            .iter()
            .for_each(|&(at, worker, fault)| service.inject(at, worker % workers, fault).unwrap());
        let mut times = vec![0; elements as usize];
        while let Next::Element(element) = service.wait_for_next().unwrap() {
            times[element.value as usize] += 1;
            service.advance_to(service.now() + pause);
        }
        prop_assert!(matches!(service.try_next(), Ok(Next::End)));
        let log = service.take_happenings();
        let restarts = of_kind(&log, Kind::Restarted).len();
        let least = if policy == Policy::Off { workers } else { 1 };
        for (element, &times) in (0..).zip(&times) {
            match policy {
                Policy::Dynamic => prop_assert_eq!(
                    times
                        + of_kind(&log, Kind::Lost)
                            .iter()
                            .filter(|lost| lost.value == element)
                            .count(),
                    1
                ),
                _ => prop_assert!((least..=least + restarts).contains(&times)),
            }
        }
        prop_assert!(restarts > 0 || of_kind(&log, Kind::Lost).is_empty());
        let mut outstanding = 0;
        for happening in &log {
            outstanding += i64::from(happening.kind == Kind::ReadBegan)
                - i64::from(matches!(
                    happening.kind,
                    Kind::Delivered | Kind::Retrying | Kind::TaskEnded
                ));
            prop_assert!(outstanding <= limit);
        }
    }
}
