#![cfg(not(target_arch = "wasm32"))]

use millpond_core::linalg::{Elements, Matrices, Precision, Status, Verdict};
use millpond_files::{
    Choice, DecimalMark, Labels, Reading, read_matrices, read_matrices_as, write_csv, write_npy,
};
use num_complex::Complex64;
use proptest::prelude::*;

fn entries(bytes: impl AsRef<[u8]>) -> (Vec<u64>, Vec<Complex64>) {
    let text = String::from_utf8_lossy(bytes.as_ref());
    let found = read_matrices(bytes.as_ref())
        .unwrap_or_else(|error| panic!("{error} in {text:?}"))
        .matrices;
    (
        found.shape().to_vec(),
        (0..found.count() * found.order().pow(2)).map(|at| found.at(at)).collect(),
    )
}

fn real(shape: &[u64], values: &[f64]) -> (Vec<u64>, Vec<Complex64>) {
    (shape.to_vec(), values.iter().map(Complex64::from).collect())
}

fn npy(descr: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [&b"\x93NUMPY\x02\x00"[..], &(header.len() as u32).to_le_bytes(), header.as_bytes(), data]
        .concat()
}

#[test]
fn one_matrix_as_many_programs_write_it() {
    for text in [
        "0.5,-1\n1500,2",
        "0.5, -1,\n1500, 2,\n,,\n",
        "0.5,\t-1\n1500,\t2\n",
        "  5.0e-01  -1.0D+00\n\n  1.5E3     +2\n",
        "0.5\t−1\r\n1,500\t2\r\n",
        "0,5 -1\n1500 2,0",
        "\u{feff}Stiffness;\n\n0,5;-1\n1.500,0;2\n",
        "sep=;\n50%;(1)\n1\u{a0}500;2\n",
        "\"0.5\",\"-1\"\n\"1,500\",\"2\"\n",
        "$0.50\t($1)\n$1,500\t$2\n",
        "0,50 €;-1 €\n1.500 €;2 €\n",
        "name,2023,2024\nx,0.5,-1\ny,1500,2\n",
        ",7,9\nx,0.5,-1\ny,1500,2\n",
        ",7,9\n7,0.5,-1\n9,1500,2\n",
        "id,a,b\n17,0.5,-1\n4,1500,2\n",
        "#,a,b\n1,0.5,-1\n2,1500,2\n",
        "kind,unit,a,b\nx,m,0.5,-1\ny,s,1500,2\n",
        "Run,7\n\n,a,b\n% up,0.5,-1\nNA,1500,2\n\nSource: ours\n",
        "        a  b\n0     0.5 -1\n1  1500.0  2\n",
        "        0  1\n0     0.5 -1\n1  1500.0  2\n",
        "\"V1\" \"V2\"\n\"1\" 0.5 -1\n\"2\" 1500 2\n",
        "\"0,5\",-1\n1500,2\n",
        ",,\n,0.5,-1\n,1500,2\n",
        "# made by savetxt, 2 by 2\n0.5 -1\n1500 2\n",
        "Matrix 2\n0.5 -1\n1500 2\n",
        "a,b\n0.5,-1\n1500,2\n",
        "x,0.5,-1\ny,1500,2\n",
        "a b\n1 0.5 -1\n2 1500 2\n",
        "a\tb\n1\t0.5\t-1\n2\t1500\t2\n",
        "label,x\n0.5,-1\n1500,2\n",
        "month,a,b\n2020/09,0.5,-1\n2020/10,1500,2\n",
        "kind,01/2020,02/2020\nx,0.5,-1\ny,1500,2\n",
        "Totals,,\n,,\nname,a,b\nx,0.5,-1\ny,1500,2\n,,\nSource: ours,,\n,,\n",
        "Our matrix\n\na b\n0.5 -1\n1500 2\n",
        "|a|b|\n|-|-|\n|0.5|-1|\n|1500|2|\n",
        "     a  b\nkey\nx  0.5 -1\ny 1500  2\n",
        ",i,j\ni,0.5,-1\nj,1500,2\n",
        ",0,1\n0,0.5,-1\n1,1500,2\n",
        "0,1\n0.5,-1\n1500.0,2\n",
        "\"\",\"V1\",\"V2\"\n\"1\",0.5,-1\n\"2\",1500,2\n",
        "| 0.5 | -1 |\n| 1500 | 2 |\n",
        "```\n1/2 -1\n$1500 4/2\n```",
        "     [,1] [,2]\n[1,]  0.5   -1\n[2,] 1500    2\n",
        "A =\n\n   1.0e+03 *\n\n   0.0005  -0.001\n   1.5   0.002\n",
        "0.5 -1; 1500 2",
        "{{0.5, -1}, {1500, 2}}",
        "x = np.array([[0.5, -1], [1500, 2]], dtype=np.float32)",
        "[[0.5, -1], [1500, 2]]",
        "[[ 5.0e-01 -1.0e+00]\n [ 1.5e+03  2.0e+00]]",
        "tensor([[0.5000, -1.],\n  [1500., 2.]], device='cuda:0')",
        "A = [0.5 -1; 1500, 2];",
        "[0.5 -1\n 1500 2\n]",
        "%%MatrixMarket matrix array real general\n% by columns\n2 2\n.5\n1500\n-1 2\n",
        "%%matrixmarket MATRIX Coordinate Real General\n\n2 2 5\n2 1 1000\n1 1 .5\n1 2 -1\n2 2 2\n\
         2 1 500\n",
    ] {
        assert_eq!(entries(text), real(&[2, 2], &[0.5, -1.0, 1500.0, 2.0]), "{text:?}");
    }
    assert_eq!(
        entries(b"Tr\xe4gheit;\n0,5;-1\n1500;2\n"),
        real(&[2, 2], &[0.5, -1.0, 1500.0, 2.0])
    );
    assert_eq!(entries("0 1\n1 0"), real(&[2, 2], &[0.0, 1.0, 1.0, 0.0]));
    assert_eq!(entries("0,1\n1,0"), real(&[2, 2], &[0.0, 1.0, 1.0, 0.0]));
    assert_eq!(entries("id,x\n4,7\n2,6"), real(&[2, 2], &[4.0, 7.0, 2.0, 6.0]));
    assert_eq!(entries("$1, 200\n$300,$400"), real(&[2, 2], &[1.0, 200.0, 300.0, 400.0]));
    assert_eq!(
        entries("0 1 2\n4.5 7 1\n2.5 6 1"),
        real(&[3, 3], &[0.0, 1.0, 2.0, 4.5, 7.0, 1.0, 2.5, 6.0, 1.0])
    );
    assert_eq!(entries("1,2\n3,4\n,\n5,6\n7,8").0, [2, 2, 2]);
    assert_eq!(entries("1.234 2\n3 4"), real(&[2, 2], &[1.234, 2.0, 3.0, 4.0]));
}

#[test]
fn complex_numbers_and_batches() {
    let wanted =
        [(1.0, -2.0), (0.0, 1.0), (3.0, 0.0), (0.0, -0.04)].map(|(re, im)| Complex64::new(re, im));
    for text in [
        "1-2i,i\n3,-4e-2i",
        " 1.0 - 2.0i   0.0 + 1.0i\n 3.0 + 0.0i   0.0 - 0.04i",
        " (1.0e+00-2.0e+00j)  (0+1j)\n (3+0j) (0+-4.0e-02j)",
        "[[1.-2.j   0.+1.j  ]\n [3.  +0.j 0.  -0.04j]]",
        "%%MatrixMarket matrix array complex general\n2 2\n1 -2\n3 0\n0 1\n0 -.04",
    ] {
        assert_eq!(entries(text).1, wanted, "{text:?}");
    }
    let eight = real(&[2, 2, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    assert_eq!(
        [entries("1,2\n3,4\n\n5,6\n7,8\n"), entries("[[[1,2],[3,4]],[[5,6],[7,8]]]")],
        [eight.clone(), eight]
    );
}

#[test]
fn matrix_market_mirrors_by_its_symmetry() {
    let read = |kind: &str, body: &str| entries(format!("%%MatrixMarket matrix {kind}\n{body}")).1;
    assert_eq!(read("array integer symmetric", "2 2\n1\n2\n3"), real(&[], &[1.0, 2.0, 2.0, 3.0]).1);
    assert_eq!(read("array real skew-symmetric", "2 2\n7"), real(&[], &[0.0, -7.0, 7.0, 0.0]).1);
    assert_eq!(
        read("coordinate pattern symmetric", "2 2 2\n2 1\n2 2"),
        real(&[], &[0.0, 1.0, 1.0, 1.0]).1
    );
    let hermitian = read("coordinate complex hermitian", "2 2 1\n2 1 3 4");
    assert_eq!(hermitian[1..3], [Complex64::new(3.0, -4.0), Complex64::new(3.0, 4.0)]);
}

#[test]
fn npy_in_any_order_and_type() {
    let by_columns: Vec<u8> =
        [1i16, 5, 3, 7, 2, 6, 4, -8].into_iter().flat_map(i16::to_be_bytes).collect();
    let wanted = real(&[2, 2, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, -8.0]);
    assert_eq!(entries(npy("'>i2'", true, "(2L, 2L, 2L)", &by_columns)), wanted);
    assert_eq!(entries(npy("'=i2'", false, "(1, 1)", &[7, 0])), real(&[1, 1], &[7.0]));
    assert_eq!(entries(npy("'|u1'", false, "(1, 1)", &[200])), real(&[1, 1], &[200.0]));
    assert_eq!(entries(npy("'<f2'", false, "(1, 1)", &[0, 0x3e])), real(&[1, 1], &[1.5]));
    let parts = [1f32.to_be_bytes(), 2f32.to_be_bytes()].concat();
    assert_eq!(entries(npy("'>c8'", false, "(1, 1)", &parts)).1, [Complex64::new(1.0, 2.0)]);
    assert_eq!(entries(npy("'<f8'", false, "(2, 0, 0)", &[])), real(&[2, 0, 0], &[]));
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause_and_line() {
    let market =
        |rest: &str| format!("%%MatrixMarket matrix coordinate real general\n{rest}").into_bytes();
    for (bytes, line, cause) in [
        (b"".to_vec(), 0, "no numbers"),
        (b"1,2,3\n4,5,6".to_vec(), 1, "square"),
        (b"name,a,b\nx,1,2\ny,3,4\nz,5,7".to_vec(), 2, "3 × 2"),
        (b"x 1 2\ny 3 4\nz 5 7\nw 8 9".to_vec(), 1, "4 × 2"),
        (b",a,b\n0,1,2\n1,3,4\n2,5,7".to_vec(), 2, "3 × 2"),
        (b",0,1\n0,1,2\n1,3,4\n2,5,7".to_vec(), 2, "3 × 2"),
        (b"name,a,b\n#1,1,2\ny,3,4\nz,5,7".to_vec(), 2, "3 × 2"),
        (b"name,a,b\nx,,\ny,3,4\nz,5,7".to_vec(), 2, "column 2 is empty"),
        (b"name,a,b\nx,n/a,n/a\ny,3,4\nz,5,7".to_vec(), 2, "`n/a`"),
        (b"name,a,b\nx,1\ny,3,4\nz,5,7".to_vec(), 2, "ragged"),
        (b"name,a,b\nx,1,2\ny,3,4\nz,,".to_vec(), 4, "column 2 is empty"),
        (b"name,a,b\nw,tbd,tbd\nx,-,-\ny,4,7\nz,2,6".to_vec(), 2, "`tbd`"),
        (b"name a b\nx - -\ny 4 7\nz 2 6".to_vec(), 2, "`-`"),
        (b"name,a,b\n\nx,3kg,4kg\ny,4,7\nz,2,6".to_vec(), 3, "`3kg`"),
        (b"name,a,b\nw,,\nx,,\ny,4,7\nz,2,6".to_vec(), 2, "column 2 is empty"),
        (b"x,-,-\ny,4,7\nz,2,6".to_vec(), 1, "`-`"),
        (b"|a|b|\n|-|-|\n|-|-|\n|4|7|\n|2|6|".to_vec(), 3, "`-`"),
        (b"a,b\n4,7\n,\n2,6".to_vec(), 3, "every cell of this row is empty"),
        (b"a,b\n,\n4,7\n2,6".to_vec(), 2, "every cell of this row is empty"),
        (b"4\t7\n\t\n2\t6".to_vec(), 2, "every cell of this row is empty"),
        (b"name,a,b\ny,4,7\nz,2,6\n\nx,,".to_vec(), 5, "column 2 is empty"),
        (b"4 7\n2 6\n\n- -".to_vec(), 4, "`-`"),
        (b"$1,200\n$3,400".to_vec(), 1, "`$1,200` can be one sum"),
        (b"item,cost\nrent,-$1,200.50\nfood,$3,400".to_vec(), 2, "`-$1,200.50`"),
        ("1,50 €\n3,40 €".into(), 1, "`1,50 €`"),
        (b"month,a,b\n2020/01,4,7\n2020/02,2,6\n2020/03,5,1".to_vec(), 2, "3 × 2"),
        (b"month,a,b\n2020/10,4,7\n2020/11,2,6\n2020/12,5,1".to_vec(), 2, "as dates"),
        (b"0,1,2\n4.5,7.5,1.5\n2.5,6.5,1.0".to_vec(), 1, "pandas"),
        (b"0,1,2\n4,7,1\n2,6,1".to_vec(), 1, "pandas"),
        (b",0.5,0.2\n0.5,1,0.3\n0.2,0.3,1".to_vec(), 1, "column 1 is empty"),
        (b",5,2\n5,1,3\n2,3,1".to_vec(), 1, "column 1 is empty"),
        (b"a b\n1 4 7\n2 2 6\n3 5 1".to_vec(), 2, "3 × 2"),
        (b"id,x\n101,7\n102,6".to_vec(), 2, "2 × 1"),
        (b"x,1,2\ny,3,4\n42".to_vec(), 1, "ragged"),
        (b"row 1 5\nrow 2 7\nrow 3 8".to_vec(), 1, "3 × 2"),
        (b"NA,2\n3,4\n5,6".to_vec(), 1, "`NA`"),
        (b"1,2\n\n3,4\n\n5,6\n\n7,8".to_vec(), 1, "4 × 2"),
        (b"0,5;-1\n1\xa0500;2".to_vec(), 2, "save it as UTF-8"),
        (b"1\x00,\x002\x00".to_vec(), 1, "UTF-16"),
        (b"1,".repeat(600_000), 1, "limit of 1 MiB"),
        (b"1;".repeat(600_000), 1, "limit of 1 MiB"),
        (b"1,".repeat(30_000), 1, "limit of 20,000 cells"),
        ([&b"["[..], &b"1,".repeat(30_000), b"]"].concat(), 1, "limit of 5,792"),
        ([&b"["[..], &b"1;".repeat(30_000), b"]"].concat(), 1, "limit of 5,792"),
        (b"1,2\n\n3\n5,6".to_vec(), 3, "ragged"),
        (b"1,2\n3,4,5".to_vec(), 1, "ragged"),
        (b"1,x\n3,4".to_vec(), 1, "column 2 holds `x`"),
        (b"1;2\n#DIV/0!;4".to_vec(), 2, "#DIV/0!"),
        (b"1,2,3\n4,,6\n7,8,9".to_vec(), 2, "column 2 is empty"),
        (b"0.5;1\n2,5;3".to_vec(), 2, "`2,5`"),
        (b"0,5;0.125\n3;4".to_vec(), 1, "`0.125`"),
        (b"1,2,3\n,5,6".to_vec(), 1, "ragged"),
        (b"1,2\n#SPILL!,2\n3,4".to_vec(), 2, "#SPILL!"),
        (b"1,2\n####,2\n3,4".to_vec(), 2, "####"),
        (b"#N/A,#N/A\n1,2\n3,4".to_vec(), 1, "#N/A"),
        (b"[1 2;3 4]'".to_vec(), 1, "`'`"),
        (b"-[1 2;3 4]".to_vec(), 1, "`-`"),
        (b"np.array([[1,2],[3,4]]).T".to_vec(), 1, ".T"),
        (b"inv([[1,2],[3,4]])".to_vec(), 1, "inv("),
        (b"[[1]]\n[[2]]".to_vec(), 1, "[[2]]"),
        (b"[[1,,2],[3,4]]".to_vec(), 1, "two commas"),
        (
            b"%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 5\n2 1 5".to_vec(),
            4,
            "mirror",
        ),
        (market("1 1 1\n1 1 2,500"), 3, "not a number"),
        (b"[[1,2],\n[3]]".to_vec(), 2, "ragged"),
        (b"[[1, ..., 2]]".to_vec(), 1, "not printed"),
        (b"[[1,2],[3,4]".to_vec(), 1, "closed"),
        ([&[b'['; 100_000][..], b"1"].concat(), 1, "32 deep"),
        (market("2 2 2\n1 1 1"), 3, "1 of its 2"),
        (market("2 2 1\n1 1 1\n2 2 1"), 4, "more entries"),
        (market("2 2 1\n0 1 1"), 3, "between 1 and 2"),
        (market("1000000 1000000 1\n1 1 1"), 2, "limit"),
        (npy("'<f8'", false, "(2, 2)", &[0; 31]), 0, "cut short"),
        (npy("'<f8'", false, "(4,)", &[0; 32]), 0, "2 dimensions"),
        (npy("'<f8'", false, "(99999999999, 0, 0)", &[]), 0, "limit"),
        (npy("'<f8'", false, "(99999999999, 99999999999, 0)", &[]), 0, "limit"),
        (npy("'<f8'", false, "(0xffffffffff, 0xffffffffff)", &[]), 0, "damaged"),
        (npy("'<f8'", false, "(4294967295+1, 4294967295+1)", &[]), 0, "damaged"),
        (npy("'<f8'", false, "None", &[]), 0, "damaged"),
        (npy("'<f8'", false, &" ".repeat(70_000), &[]), 0, "limit"),
        (npy(&"[".repeat(9_000), false, "(1, 1)", &[]), 0, "structured"),
        (npy("'<f16'", false, "(1, 1)", &[0; 16]), 0, "`<f16`"),
        (npy("'|O'", false, "(1, 1)", &[0; 8]), 0, "type"),
        (npy("[('a', '<f8')]", false, "(1, 1)", &[0; 8]), 0, "structured"),
        (b"PK\x03\x04".to_vec(), 0, "archive"),
    ] {
        let error = read_matrices(&bytes).unwrap_err();
        assert!(error.line == line && error.message.contains(cause), "{error:?}, wanted {cause}");
    }
}

#[test]
fn a_table_that_reads_in_two_ways_waits_for_a_choice() {
    let decimal = |mark| (Choice::Decimal, Reading { decimal: Some(mark), labels: None });
    let labels = |edges| (Choice::Labels, Reading { decimal: None, labels: Some(edges) });
    for (text, (choice, reading), wanted) in [
        ("1,200\t3\n4\t2,500", decimal(DecimalMark::Point), [1200.0, 3.0, 4.0, 2500.0]),
        ("1,200 3\n4 2,500", decimal(DecimalMark::Comma), [1.2, 3.0, 4.0, 2.5]),
        ("\"1,200\",3\n4,5", decimal(DecimalMark::Point), [1200.0, 3.0, 4.0, 5.0]),
        ("1.234;3\n4;5", decimal(DecimalMark::Comma), [1234.0, 3.0, 4.0, 5.0]),
        ("1.200\t3\n4\t5", decimal(DecimalMark::Point), [1.2, 3.0, 4.0, 5.0]),
        ("$3.459,$3\n$4,$5", decimal(DecimalMark::Point), [3.459, 3.0, 4.0, 5.0]),
        ("1,859 €;3 €\n4 €;5 €", decimal(DecimalMark::Comma), [1.859, 3.0, 4.0, 5.0]),
        ("0,1\n3,4\n5,6", labels(Labels::Top), [3.0, 4.0, 5.0, 6.0]),
        ("x,1,2\ny,3,4\nz,5,6", labels(Labels::Both), [3.0, 4.0, 5.0, 6.0]),
        ("Title\n1,3,4\n2,5,6", labels(Labels::Left), [3.0, 4.0, 5.0, 6.0]),
        ("k,a,b\n1,3,4\n2,5,6", labels(Labels::Both), [3.0, 4.0, 5.0, 6.0]),
        (",8,9\n7,3,4\n2,5,6", labels(Labels::Both), [3.0, 4.0, 5.0, 6.0]),
        ("mass,length\nkg,m\n3,4\n5,6", labels(Labels::Top), [3.0, 4.0, 5.0, 6.0]),
        ("0,1\n4.5,7.5", labels(Labels::None), [0.0, 1.0, 4.5, 7.5]),
        ("1/2000,3\n2/2000,4", labels(Labels::None), [0.0005, 3.0, 0.001, 4.0]),
        (",0.5,0.2\n0.5,1,0.3\n0.2,0.3,1", labels(Labels::Both), [1.0, 0.3, 0.3, 1.0]),
        ("Region,2023,2024\nx,5,6", labels(Labels::None), [2023.0, 2024.0, 5.0, 6.0]),
    ] {
        assert_eq!(
            read_matrices_as(text.as_bytes(), Reading::default()).map_err(|error| error.choice),
            Err(Some(choice)),
            "{text:?}"
        );
        let found = read_matrices_as(text.as_bytes(), reading).unwrap().matrices;
        assert_eq!(found.elements(), &Elements::F64(wanted.into()), "{text:?}");
    }
}

#[test]
fn money_has_its_digits_grouped() {
    for text in [
        "$1,200\t$300\n$400\t$2,500",
        "£1,200 £300\n£400 £2,500",
        "1.200 €;300 €\n400 €;2.500 €",
        "\"$1,200\",300\n400,\"2,500\"",
    ] {
        assert_eq!(entries(text), real(&[2, 2], &[1200.0, 300.0, 400.0, 2500.0]), "{text:?}");
    }
}

#[test]
fn numbers_that_are_left_out_or_lost_get_a_note() {
    let notes = |text: &str, precision| {
        read_matrices(text.as_bytes()).unwrap().converted(precision, false).notes.concat()
    };
    assert!(
        ["Line 1", "Column 1"].iter().all(|edge| notes(",0,1\n0,3,4\n1,5,6", None).contains(edge))
    );
    assert!(notes("id,x\n4,7\n2,6", None).contains("taken for data"));
    assert!(notes("1e-50", Some(Precision::Single)).contains("range of f32"));
    assert_eq!(notes("Title\na;b\n0,5;1e-30\n3;4", Some(Precision::Single)), "");
}

/// The verdicts on matrices that floating point found ill-conditioned.
fn decided(text: &str, adjoint: bool) -> Vec<Verdict> {
    let file = read_matrices(text.as_bytes()).unwrap().converted(None, adjoint);
    let mut verdicts = vec![Verdict::measured(1e17, 1.0, Precision::Double); file.matrices.count()];
    file.decide_exactly(&mut verdicts);
    verdicts
}

#[test]
fn typed_matrices_are_decided_exactly() {
    for (text, pivot) in [
        ("1 2 3\n4 5 6\n7 8 9", 3),
        ("0,1;0,2;0,3\n0,4;0,5;0,6\n0,7;0,8;0,9", 3),
        ("[[1/3, 10%], [1, .3]]", 2),
        ("1e-300 +3E-1\n1.0D-299 3.", 2),
        ("0.1+0.2i (0.3)\n-0.2+0.1i -0.3i", 2),
        ("1.0e+03 *\n0.1 0.3\n0.3 0.9", 2),
        (
            "%%MatrixMarket matrix coordinate real symmetric\n2 2 4\n1 1 .1\n2 1 .1\n2 1 .2\n\
             2 2 .9",
            2,
        ),
        ("%%MatrixMarket matrix array real skew-symmetric\n3 3\n.1\n.2\n.7", 3),
    ] {
        let verdict = decided(text, false)[0];
        assert_eq!(
            (verdict.status, verdict.info, verdict.condition),
            (Status::Singular, pivot, None),
            "{text:?}"
        );
    }
    assert_eq!([false, true].map(|adjoint| decided("0 1\n0 2", adjoint)[0].info), [1, 2]);
    let batch = decided(
        "1 1\n1 1.00000000000000000001\n\nnan 1\n1 1\n\n.1 .3\n.3 .9\n\n1e-999999999 0\n0 1",
        false,
    );
    assert_eq!(
        batch.iter().map(|verdict| verdict.invertible_as_typed).collect::<Vec<_>>(),
        [Some(true), None, Some(false), None]
    );
    let ones = |order: usize| decided(&("1 ".repeat(order) + "\n").repeat(order), false)[0].status;
    assert_eq!([ones(50), ones(51)], [Status::Singular, Status::IllConditioned]);
}

#[test]
fn a_multiple_of_the_prime_is_not_taken_for_zero() {
    // The first prime that is tried, and its square root of −1.
    for text in [
        "4611685941117976577 0\n0 1",
        "1/4611685941117976577 0\n0 1",
        "4446668614610668978-1i 0\n0 1",
    ] {
        assert_eq!(decided(text, false)[0].invertible_as_typed, Some(true), "{text:?}");
    }
    assert_eq!(decided("4611685941117976577 0\n0 0", false)[0].info, 2);
    assert_eq!(decided("1/-3 1.500\n-2/6 15e-1", false)[0].invertible_as_typed, Some(false));
}

#[test]
fn the_work_on_one_file_is_bounded() {
    let mut state = 1u64;
    let mut number = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        format!("{}e-{} ", state >> 11, (state >> 40) % 30)
    };
    let rows: Vec<String> =
        (0..50).map(|_| (0..50).map(|_| number()).collect::<String>() + "\n").collect();
    let invertible = rows.concat() + "\n";
    let singular = rows[..49].concat() + &rows[0] + "\n";
    let verdicts = decided(&(singular.repeat(20) + &invertible.repeat(20)), false);
    assert_eq!((verdicts[0].status, verdicts[0].info), (Status::Singular, 50));
    assert_eq!(
        (verdicts[19].status, verdicts[19].invertible_as_typed),
        (Status::IllConditioned, None)
    );
    assert!(verdicts[20..].iter().all(|verdict| verdict.invertible_as_typed == Some(true)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        cases: 2_000,
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn what_is_written_reads_back_exactly(
        batch in 2..4usize,
        n in 1..4usize,
        is_single in any::<bool>(),
        is_complex in any::<bool>(),
        values in prop::collection::vec(
            prop_oneof![-1e30..1e30, -9.0..9.0, (0..4).prop_map(f64::from)],
            54,
        ),
    ) {
        let pairs = values.chunks(2).map(|pair| Complex64::new(pair[0], pair[1]));
        let length = batch * n * n;
        let elements = if is_complex {
            Elements::C128(pairs.take(length).collect())
        } else {
            Elements::F64(values[..length].to_vec())
        };
        let precision = if is_single { Precision::Single } else { Precision::Double };
        let matrices = Matrices::new([batch, n, n].map(|size| size as u64).into(), elements)
            .unwrap()
            .in_precision(precision);
        prop_assert_eq!(&read_matrices(&write_npy(&matrices)).unwrap().matrices, &matrices);
        prop_assert_eq!(
            read_matrices(write_csv(&matrices).as_bytes())
                .unwrap()
                .matrices
                .in_precision(precision),
            matrices
        );
    }

    #[test]
    fn no_row_of_a_labelled_table_is_lost(
        (height, width) in (1..6usize, 1..6usize),
        values in prop::collection::vec(-3..9i32, 25),
        delimiter in prop::sample::select(&[",", ";", "\t", " "][..]),
        title in prop::sample::select(&["", "Totals\n\n"][..]),
        corner in prop::option::of(prop::sample::select(&["", "name", "Region"][..])),
    ) {
        let names = ["north", "south", "east", "west", "centre"];
        let header =
            corner.map(|corner| [&[corner], &names[..width]].concat().join(delimiter) + "\n");
        let row = |(name, values): (&&str, &[i32])| {
            values.iter().fold(name.to_string(), |row, value| format!("{row}{delimiter}{value}"))
                + "\n"
        };
        let rows: String = names[..height].iter().zip(values.chunks(width)).map(row).collect();
        let text = format!("{title}{}{rows}", header.unwrap_or_default());
        if height == width {
            let wanted: Vec<f64> =
                values[..height * width].iter().map(|&value| value.into()).collect();
            prop_assert_eq!(entries(&text), real(&[height as u64; 2], &wanted), "{}", text);
        } else {
            prop_assert!(read_matrices(text.as_bytes()).is_err(), "{}", text);
        }
    }

    #[test]
    fn exact_verdicts_agree_with_the_determinant(
        a in prop::array::uniform9(-2..3i32),
        exponents in prop::array::uniform3(-30..30),
    ) {
        let determinant: i32 = (0..3)
            .map(|at| {
                a[at]
                    * (a[3 + (at + 1) % 3] * a[6 + (at + 2) % 3]
                        - a[3 + (at + 2) % 3] * a[6 + (at + 1) % 3])
            })
            .sum();
        let cells = (0..9).map(|at| {
            format!("{}e{}{}", a[at], exponents[at % 3], if at % 3 == 2 { "\n" } else { " " })
        });
        prop_assert_eq!(
            decided(&cells.collect::<String>(), false)[0].invertible_as_typed,
            Some(determinant != 0)
        );
    }

    #[test]
    fn no_text_makes_a_reader_panic(
        start in prop::sample::select(
            &["", "[", "[[1", "%%MatrixMarket matrix array real symmetric\n2 2\n"][..],
        ),
        pieces in prop::collection::vec(
            prop::sample::select(
                &[
                    "1", "0", "2.5", ",", ";", " ", "\t", "\n", "\n", "[", "]", "\"", "-", "j",
                    "é", "#", "(", ")",
                ][..],
            ),
            0..24,
        ),
    ) {
        if let Ok(found) = read_matrices((start.to_owned() + &pieces.concat()).as_bytes()) {
            prop_assert_eq!(
                read_matrices(&write_npy(&found.matrices)).unwrap().matrices,
                found.matrices
            );
        }
    }
}
