//! A column is numeric only if that loses nothing, and no number is read in another way than it was meant.

use crate::{Shell, untimed};

#[test]
fn each_column_keeps_its_meaning() {
    let cases = [
        (
            "sym,conditions,price\nA,\"12,37\",4.125\nA,12,151.204",
            "A,\"12,37\",4.125 A,\"12\",151.204",
        ),
        ("sym,x,y\nA,\"1,22,3\",4.125\nA,\"1,5\",2", "A,\"1,22,3\",4.125 A,\"1,5\",2.0"),
        ("sym,x\nA,55501E107\nA,594918104", "A,\"55501E107\" A,\"594918104\""),
        ("sym,x\nA,NA\nA,NAN\nA,INF", "A,\"NA\" A,\"NAN\" A,\"INF\""),
        ("sym,x\nA,NaN\nA,-inf", "A,NaN A,-inf"),
        ("sym;x\nA; 000012.500\nA; 000000.320", "A,12.5 A,0.32"),
        ("sym,price\nA,000125", "A,125"),
        ("sym,x\nA,\"$1,234.50\"\nA,-$0.25\nA,($3.00)", "A,1234.5 A,-0.25 A,-3.0"),
        ("sym;x\nA;1,50 €", "A,1.5"),
        ("sym,x\nA,1'234.50\nA,2'000", "A,1234.5 A,2000.0"),
        ("sym,x\nA,1.5\nA,-\nA,#N/A", "A,1.5 A, A,"),
        ("sym;Preis;x\nA;189,50;1.000", "A,189.5,1000"),
        ("sym,x\nA,1\nA,B\nA,4", "A,\"1\" A,B A,\"4\""),
        ("sym,x,y\nA,\" a \", b \nA,\"c  \",cd", "A,\" a \",b A,\"c  \",cd"),
    ];
    let shell = Shell::new();
    for (content, expected) in cases {
        assert_eq!(untimed(&shell.load(content, "")), expected, "{content}");
    }
}

#[test]
fn what_could_be_two_things_is_a_question() {
    let cases = [
        ("sym,x,price\nA,\"12,37\",276.16", "--types 'x=string[16]'", "A,\"12,37\",276.16"),
        ("sym;x;y\nA;12,37;4.125", "--decimal point", "A,\"12,37\",4.125"),
        ("sym;x\nA;4.125", "--decimal comma", "A,4125"),
        ("sym,price\nA,110'165", "--types 'price=string[16]'", "A,\"110'165\""),
        ("sym,x\nA,1E5", "--types x=f64", "A,100000.0"),
        ("sym,x\nA,$1\nA,€2", "--types 'x=string[16]'", "A,\"$1\" A,\"€2\""),
        ("sym,x\nA,4.125\nA,4.250\nA,\"1,5\"", "--decimal point", ""),
    ];
    for (content, flag, expected) in cases {
        let shell = Shell::new();
        shell.file("input", content).run("write s input").fails(&["ambiguous", flag]);
        if !expected.is_empty() {
            assert_eq!(untimed(&shell.load(content, flag)), expected);
        }
    }
}

#[test]
fn an_odd_cell_among_prices_is_a_bad_row() {
    for content in ["sym,x\nA,1.5\nA,halt\nA,2.5", "sym,bid\nA,1.5\nA,halt\nA,halt\nA,2.5"] {
        let shell = Shell::new();
        shell.file("input", content).run("write s input").fails(&["line 3", "\"halt\"", "--types"]);
        assert_eq!(untimed(&shell.load(content, "--skip-bad-rows")), "A,1.5 A,2.5");
    }
}

#[test]
fn a_number_of_json_is_never_read_otherwise() {
    let shell = Shell::new();
    let lines = "{\"sym\":\"A\",\"x\":151.204,\"y\":\"1,5\"}\n";
    assert_eq!(untimed(&shell.load(lines, "--decimal comma")), "A,151.204,1.5");
}

#[test]
fn a_column_that_begins_empty_gets_the_type_of_its_later_values() {
    let shell = Shell::new();
    let content = format!("sym,x\n{}B,1.5\n", "A,N/A\n".repeat(200_000));
    assert!(shell.load(content, "").contains("B,1.5,"));
    assert_eq!(shell.types(), "f64");

    shell.load("sym,x,y\nA,,1\n", "");
    shell.pipe("sym,x,y\nA,1.5,1\n", "write s").fails(&["as text", "alter NAME --types x=f64"]);
    shell.pipe("sym,x,y\nA,halted,1\n", "write s").ok();
    shell.pipe("sym,x,y\nA,1.5,1\n", "write s").ok();
}
