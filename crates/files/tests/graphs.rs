use millpond_core::graph::Shapes;
use millpond_files::{declares_graph, read_graph};

fn symbol(spelling: &str, entry: &str, rest: &str) -> String {
    format!(
        r#"{{"nodes": [
            {{"op": "null", "name": "data", "inputs": []}},
            {{"op": "null", "name": "w", "inputs": []}},
            {{"op": "null", "name": "b", "inputs": []}},
            {{"op": "Convolution", "name": "conv", {spelling},
              "inputs": [[0, 0{entry}], [1, 0{entry}], [2, 0{entry}]]}}
        ], "arg_nodes": [0, 1, 2], "heads": [[3, 0{entry}]]{rest}}}"#
    )
}

#[test]
fn all_three_spellings_give_one_graph() {
    let graphs = [
        symbol(
            r#""param": {"kernel": "(3,3)", "num_filter": "1"},
                "attr": {"num_filter": "8", "lr_mult": "2"}, "backward_source_id": -1"#,
            "",
            "",
        ),
        symbol(
            r#""attr": {"kernel": "(3,3)", "num_filter": "8", "__lr_mult__": "2"}"#,
            ", 0",
            r#", "attrs": {"mxnet_version": ["int", 1100]}"#,
        ),
        "\u{feff}".to_owned()
            + &symbol(
                r#""attrs": {"kernel": "(3,3)", "num_filter": 8, "__lr_mult__": "2"}"#,
                ", 0",
                "",
            )
            .replace('\n', "\r\n"),
    ];
    assert!(graphs.iter().all(|text| declares_graph(&text.as_bytes()[..64])));
    let [old, middle, new] = graphs.map(|text| read_graph(text.as_bytes()).unwrap());
    assert!(old == middle && old == new, "{old:?} {middle:?}");
    assert_eq!(Shapes::of(&old).0[3].shape, [1, 8, 222, 222]);
}

#[test]
fn an_old_batch_norm_gains_its_statistics() {
    let variable = |name: &str| format!(r#"{{"op": "null", "name": "{name}", "inputs": []}}"#);
    let text = format!(
        r#"{{"nodes": [{}, {{"op": "BatchNorm", "name": "bn", "inputs": [[0,0],[1,0],[2,0]]}}]}}"#,
        ["x", "g", "b"].map(variable).join(",")
    );
    let graph = read_graph(text.as_bytes()).unwrap();
    assert_eq!(
        graph.nodes().iter().map(|node| &*node.name).collect::<Vec<_>>(),
        ["x", "g", "b", "bn_moving_mean", "bn_moving_var", "bn"]
    );
    assert_eq!(graph.nodes()[5].inputs, [0, 1, 2, 3, 4]);
}

/// A length-delimited field of a protocol buffer.
fn field(number: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let length = content.as_ref().len();
    [&[number << 3 | 2, (length & 127) as u8 | 128, (length >> 7) as u8], content.as_ref()].concat()
}

fn operator(op: &str, inputs: &[&str], output: &str, lists: &[(&str, &[u8])]) -> Vec<u8> {
    let attributes = lists
        .iter()
        .flat_map(|(name, values)| field(5, [field(1, name), field(8, values)].concat()));
    field(
        1,
        inputs
            .iter()
            .flat_map(|input| field(1, input))
            .chain(field(2, output))
            .chain(field(4, op))
            .chain(attributes)
            .collect::<Vec<u8>>(),
    )
}

fn model(parts: &[Vec<u8>]) -> Vec<u8> {
    [vec![0x08, 7], field(7, parts.concat())].concat()
}

#[test]
fn onnx_operators_take_the_nearest_rules_and_their_shapes() {
    let sizes = [field(1, field(2, "batch")), field(1, [8, 3]), field(1, [8, 9]), field(1, [8, 9])]
        .concat();
    let flat = [
        field(1, [2]),
        vec![0x10, 7],
        field(8, "flat"),
        field(9, [0i64.to_le_bytes(), (-1i64).to_le_bytes()].concat()),
    ];
    let graph = read_graph(&model(&[
        operator("Reshape", &["c", "flat"], "r", &[]),
        operator("Conv", &["x", "w", ""], "c", &[("strides", &[2, 2]), ("pads", &[0, 0, 2, 2])]),
        operator("Wobble", &["r"], "y", &[]),
        field(5, [field(1, [4, 3, 3, 3]), field(8, "w")].concat()),
        field(5, flat.concat()),
        field(11, [field(1, "x"), field(2, field(1, field(2, sizes)))].concat()),
    ]))
    .unwrap();
    let found: Vec<_> = graph
        .nodes()
        .iter()
        .zip(Shapes::of(&graph).0)
        .map(|(node, own)| (&*node.rule, own.shape, own.is_guess, own.is_assumed))
        .collect();
    let wanted = [
        ("null", vec![1, 3, 9, 9], true, true),
        ("Convolution", vec![1, 4, 5, 5], false, true),
        ("Reshape", vec![1, 100], false, true),
        ("Wobble", vec![1, 100], true, true),
    ];
    assert_eq!(found[2..], wanted);
}

#[test]
fn what_is_wrong_is_named() {
    let pair = |a: &str, b: &str| {
        format!(
            r#"{{"nodes": [{{"op": "relu", "name": "a", "inputs": [{a}]}},
                {{"op": "relu", "name": "b", "inputs": [{b}]}}], "arg_nodes": []}}"#
        )
    };
    for (bytes, cause) in [
        (pair("[1,0]", "[0,0]").into_bytes(), "cycle: a → b → a"),
        (pair("", "[7,0]").into_bytes(), "`b` has the input `node 7`"),
        (pair("", "[0]").into_bytes(), "invalid json format"),
        (
            pair("", "").replace("\"arg_nodes\": []", "\"arg_nodes\": [1]").into_bytes(),
            "`b`, which is not a variable",
        ),
        (pair("", "").as_bytes()[..40].to_vec(), "not valid symbol JSON"),
        (model(&[operator("Relu", &["ghost"], "y", &[])]), "`y` has the input `ghost`"),
        (model(&[operator("Relu", &["y"], "y", &[])]), "cycle: y → y"),
        (model(&[operator("Relu", &[], "y", &[])])[..12].to_vec(), "cut short"),
        (b"import torch".to_vec(), "neither"),
    ] {
        let error = read_graph(&bytes).unwrap_err();
        assert!(error.message.contains(cause), "{error:?}, wanted {cause}");
    }
}

#[test]
fn an_old_layer_gains_its_weights_and_a_variable_has_one_output() {
    let file = |entry| {
        format!(
            r#"{{"nodes": [{{"op": "null", "name": "x"}},
                {{"op": "FullyConnected", "name": "fc", "inputs": [{entry}]}}]}}"#
        )
    };
    let graph = read_graph(file("[0, 0]").as_bytes()).unwrap();
    assert_eq!(
        graph.nodes().iter().map(|node| &*node.name).collect::<Vec<_>>(),
        ["x", "fc_weight", "fc_bias", "fc"]
    );
    assert!(read_graph(file("[0, 7]").as_bytes()).unwrap_err().to_string().contains("`x[7]`"));
}

#[test]
fn a_dropouts_ratio_may_be_an_input() {
    let ratio =
        field(5, [&[0x10, 1][..], &field(8, "r"), &field(9, 0.25f32.to_le_bytes())].concat());
    let graph = read_graph(&model(&[ratio, operator("Dropout", &["r", "r"], "y", &[])])).unwrap();
    assert_eq!(graph.nodes()[1].real("p"), Some(0.25));
}

#[test]
fn an_mxnet_node_has_the_shape_of_the_output_that_it_reads() {
    let text = r#"{"nodes": [
        {"op": "null", "name": "x", "attrs": {"__shape__": "(9, 4, 5)"}},
        {"op": "null", "name": "w"},
        {"op": "null", "name": "h"},
        {"op": "RNN", "name": "rnn", "attrs": {"state_size": "7", "state_outputs": "True"},
            "inputs": [[0, 0], [1, 0], [2, 0]]},
        {"op": "relu", "name": "of_state", "inputs": [[3, 1]]},
        {"op": "relu", "name": "of_unknown", "inputs": [[3, 2]]}
    ]}"#;
    let shapes = Shapes::of(&read_graph(text.as_bytes()).unwrap()).0;
    assert_eq!(
        (&shapes[4].shape[..], shapes[4].is_assumed, shapes[5].is_assumed),
        (&[1, 4, 7][..], false, true)
    );
}
