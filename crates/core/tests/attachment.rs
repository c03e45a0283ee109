use millpond_core::graph::*;
use std::rc::Rc;

const CPU: Context = Context::cpu(0);
const GPU: Context = Context::gpu(0);

fn dense(context: Context) -> Placement {
    Placement { context, mode: Mode::Dense }
}

fn fallback(context: Context) -> Placement {
    Placement { context, mode: Mode::Fallback }
}

fn node(op: &str, attributes: &[(&str, &str)]) -> Node {
    let mut node = Node::new(op, op, Vec::new());
    node.attributes
        .extend(attributes.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())));
    node
}

fn visit(
    registry: &Registry,
    node: &Node,
    placement: Placement,
) -> Result<Attachment, AttachError> {
    Pass::new(registry, &mut ResourceManager::default(), false)
        .visit(node, placement)
        .map(Option::unwrap)
}

fn held(attachment: Attachment) -> String {
    attachment.holdings.iter().map(|holding| holding.resource.to_string()).collect()
}

/// One call of the pass.
fn attach(manager: &mut ResourceManager, nodes: &[(&str, Placement)]) -> Vec<String> {
    let registry = Registry::new(Release::V1_3);
    let mut pass = Pass::new(&registry, manager, false);
    nodes
        .iter()
        .map(|&(op, placement)| {
            pass.visit(&node(op, &[]), placement).unwrap().map_or("-".to_owned(), held)
        })
        .collect()
}

#[test]
fn each_call_has_a_cache_of_its_own() {
    let nodes = ["null", "Convolution", "Activation", "dot"].map(|op| (op, dense(CPU)));
    let manager = &mut ResourceManager::default();
    assert_eq!(
        [attach(manager, &nodes), attach(manager, &nodes)],
        [["-", "T1", "", "T1"], ["-", "T2", "", "T2"]]
    );
    let manager = &mut ResourceManager::default();
    assert_eq!(
        [0..2, 2..2, 2..4].map(|range| attach(manager, &nodes[range])).concat(),
        ["-", "T1", "", "T2"]
    );
}

#[test]
fn cpus_share_a_pool_and_each_gpu_has_its_own() {
    let contexts = [CPU, Context::cpu(1), GPU, Context::gpu(1)];
    assert_eq!(
        attach(&mut ResourceManager::default(), &contexts.map(|context| ("dot", dense(context)))),
        ["T1", "T2", "T0", "T0"]
    );
    let spaces = [GPU, Context::gpu(1)]
        .map(|context| ResourceManager::default().request(context, ResourceKind::Temp));
    assert_ne!(spaces[0], spaces[1]);
}

#[test]
fn fallback_passes_the_cache_by() {
    let nodes = [("dot", fallback(CPU)), ("Pooling", fallback(CPU)), ("sum", dense(CPU))];
    assert_eq!(attach(&mut ResourceManager::default(), &nodes), ["T1T2", "T3", "T1"]);
    let on_gpu = visit(&Registry::new(Release::V1_3), &node("dot", &[]), fallback(GPU)).unwrap();
    assert_eq!((on_gpu.writes().len(), held(on_gpu).as_str()), (1, "T0T0"));
}

#[test]
fn generators_go_round_and_seeding_restarts_them() {
    let manager = &mut ResourceManager::default();
    assert_eq!(attach(manager, &[("Dropout", dense(GPU)); 5]), ["P1", "P2", "P3", "P0", "P1"]);
    let second = Context::gpu(1);
    manager.request(second, ResourceKind::ParallelRandom).unwrap();
    assert_eq!(attach(manager, &[("dot", dense(CPU))]), ["T1"]);
    manager.seed(2, None);
    let mut seeds = |context, kind, count| {
        let copies: Vec<Resource> =
            (0..count).map(|_| manager.request(context, kind).unwrap()).collect();
        copies.into_iter().map(|copy| (copy.copy, manager.seed_of(copy))).collect::<Vec<_>>()
    };
    assert_eq!(seeds(second, ResourceKind::Random, 1), [(0, 255)]);
    assert_eq!(
        seeds(second, ResourceKind::ParallelRandom, 4),
        [(1, 271), (2, 287), (3, 303), (0, 255)]
    );
    assert_eq!(seeds(CPU, ResourceKind::Temp, 1)[0].0, 2);

    manager.seed(5, Some(second));
    let mut seed =
        |context, kind| manager.request(context, kind).map(|copy| manager.seed_of(copy)).unwrap();
    assert_eq!([second, CPU, GPU].map(|context| seed(context, ResourceKind::Random)), [5, 5, 254]);
    assert_eq!(seed(second, ResourceKind::ParallelRandom), 16 + 635);
}

#[test]
fn a_temp_space_only_grows() {
    let mut manager = ResourceManager::default();
    let space = manager.request(CPU, ResourceKind::Temp).unwrap();
    let steps = [100, 50, 200].map(|bytes| (manager.grow(space, bytes), manager.size(space)));
    assert_eq!(
        steps,
        [(Growth::Grows { from: 0 }, 100), (Growth::Fits, 100), (Growth::Grows { from: 100 }, 200)]
    );
}

#[test]
fn what_mxnet_aborts_on_is_an_error() {
    let mut registry = Registry::new(Release::V1_3);
    let undefined = Placement { context: CPU, mode: Mode::Undefined };
    assert_eq!(visit(&registry, &node("dot", &[]), undefined), Err(AttachError::UndefinedMode));
    assert!(visit(&registry, &node("relu", &[]), undefined).unwrap().is_known);
    assert!(!visit(&registry, &node("Mystery", &[]), dense(CPU)).unwrap().is_known);
    registry.rules("dot").extended = Some(Rc::new(|_, _| Vec::new()));
    assert_eq!(visit(&registry, &node("dot", &[]), dense(CPU)), Err(AttachError::BothRules));
    registry.always("mine", vec![ResourceKind::DropoutState]);
    assert_eq!(
        visit(&registry, &node("mine", &[]), dense(CPU)),
        Err(AttachError::DropoutStateOnCpu)
    );
    assert_eq!(
        ResourceKind::named("magic").unwrap_err().to_string(),
        "resource type not yet supported"
    );
}

#[test]
fn rules_differ_by_release() {
    for (op, attributes, context, old, new) in [
        ("Dropout", &[][..], GPU, "P1", "D1"),
        ("Dropout", &[("p", "0")], GPU, "P1", ""),
        ("Dropout", &[("axes", "(1,)")], GPU, "P1", "P1"),
        ("Dropout", &[], CPU, "P0", "P0"),
        ("RNN", &[], CPU, "T1", "R0"),
        ("RNN", &[("p", "0.2")], GPU, "T0", "T0D1"),
        ("linalg_inverse", &[], CPU, "", "T1"),
        ("_Plus", &[], CPU, "T1", "T1"),
        ("_sample_gamma", &[], CPU, "P0T1", "P0T1"),
        ("_shuffle", &[], CPU, "R0T1", "R0T1"),
    ] {
        let found = [Release::V1_3, Release::V1_9].map(|release| {
            held(visit(&Registry::new(release), &node(op, attributes), dense(context)).unwrap())
        });
        assert_eq!(found, [old, new], "{op} {attributes:?}");
    }
}

#[test]
fn shapes_follow_mxnets_rules() {
    let infer = |op, shapes: &[&[u64]], attributes: &[(&str, &str)]| {
        let mut nodes: Vec<Node> = shapes.iter().map(|_| node(VARIABLE, &[])).collect();
        nodes.iter_mut().zip(shapes).for_each(|(node, shape)| {
            node.shape = Some(shape.to_vec()).filter(|shape| !shape.is_empty())
        });
        nodes.push(node(op, attributes));
        nodes[shapes.len()].inputs = (0..shapes.len()).collect();
        Shapes::of(&Graph::new(nodes).unwrap()).0
    };
    let image: &[u64] = &[2, 6, 15, 15];
    let convolution = infer(
        "Convolution",
        &[image, &[]],
        &[
            ("kernel", "(3,3)"),
            ("stride", "(2,2)"),
            ("pad", "(1,1)"),
            ("num_filter", "8"),
            ("num_group", "2"),
        ],
    );
    assert_eq!([&convolution[1].shape, &convolution[2].shape], [&[8, 3, 3, 3], &[2, 8, 8, 8]]);
    assert_eq!((convolution[2].scratch, convolution[2].multiply_adds), (6 * 9 * 64 * 4, 1024 * 27));
    let shape = |op, inputs: &[&[u64]], attributes: &[(&str, &str)]| {
        infer(op, inputs, attributes).pop().unwrap().shape
    };
    let window =
        [("kernel", "(3,3)"), ("num_filter", "8"), ("layout", "NHWC"), ("target_shape", "(16,16)")];
    assert_eq!(shape("Convolution", &[&[1, 32, 32, 3]], &window), [1, 30, 30, 8]);
    assert_eq!(shape("Deconvolution", &[&[1, 15, 15, 3]], &window), [1, 16, 16, 8]);
    assert_eq!(shape("batch_dot", &[&[4, 10], &[7, 10, 6]], &[]), [7, 4, 6]);
    assert_eq!(shape("topk", &[&[4, 10]], &[("k", "3"), ("ret_typ", "mask")]), [4, 10]);
    assert_eq!(shape("sum", &[&[2, 3, 4]], &[("axis", "1"), ("exclude", "True")]), [3]);
    assert_eq!(
        shape("Reshape", &[&[10, 5, 4]], &[("shape", "(-1,0)"), ("reverse", "True")]),
        [50, 4]
    );
    assert_eq!(shape("_sample_multinomial", &[&[4, 10]], &[]), [4]);
    assert!(infer("split", &[&[4, 10]], &[("num_outputs", "3")])[1].is_guess);
    let mut deep = node(VARIABLE, &[]);
    deep.shape = Some(vec![1; 17]);
    assert!(Graph::new(vec![deep]).unwrap_err().to_string().contains("16 dimensions"));
    for (op, shapes, attributes, wanted) in [
        (
            "Pooling",
            &[image][..],
            &[("kernel", "(2,2)"), ("stride", "(2,2)"), ("pooling_convention", "full")][..],
            &[2, 6, 8, 8][..],
        ),
        (
            "Deconvolution",
            &[image],
            &[("kernel", "(4,4)"), ("stride", "(2,2)"), ("pad", "(1,1)"), ("num_filter", "3")],
            &[2, 3, 30, 30],
        ),
        ("FullyConnected", &[image], &[("num_hidden", "10")], &[2, 10]),
        ("Reshape", &[image], &[("shape", "(0, -4, 2, -1, -3)")], &[2, 2, 3, 225]),
        ("Reshape", &[image], &[("shape", "(-1, 5)")], &[540, 5]),
        ("Concat", &[image, &[2, 1, 15, 15]], &[], &[2, 7, 15, 15]),
        ("broadcast_add", &[&[4, 1], &[3]], &[], &[4, 3]),
        ("dot", &[&[4, 3], &[5, 3]], &[("transpose_b", "True")], &[4, 5]),
        ("sum", &[image], &[("axis", "(1, -1)")], &[2, 15]),
        ("RNN", &[&[9, 4, 5]], &[("state_size", "7"), ("bidirectional", "True")], &[9, 4, 14]),
    ] {
        let output = infer(op, shapes, attributes).pop().unwrap();
        assert_eq!((&output.shape[..], output.is_guess), (wanted, false), "{op}");
    }
    assert!(
        infer("dot", &[&[4, 3], &[5, 3]], &[])[2].is_guess
            && infer("Pooling", &[image], &[("kernel", "(99,99)")])[1].is_guess
    );
}
