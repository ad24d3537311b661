//! `publish`, as far as it needs no server.

use crate::Shell;

const A: &str = r#"{"SYMBOL_NAME":"A","x":1,"TICK_TIME":"2024-03-25T13:30:00.000000000Z"}"#;

fn shell() -> (Shell, String) {
    let shell = Shell::new();
    shell.load("symbol,x,time\nA,1,2024-03-25T13:30:00Z\nB,1,2024-03-25T13:30:00Z\n", "");
    (shell, A.replace("\"A\"", "\"B\""))
}

#[test]
fn the_console_prints_a_batch_or_a_row_on_each_line() {
    let (shell, b) = shell();
    let print = |options: &str| shell.ok(&format!("publish s --to console --once {options}"));
    assert_eq!(print("--option timestamp=none"), format!("[{A},{b}]\n"));
    assert_eq!(
        print("--option timestamp=none --option split=true --option prefix=Q:"),
        format!("Q:{A}\nQ:{b}\n")
    );
    assert!(print("").ends_with(&format!("Z | [{A},{b}]\n")));
    let logged = shell.run("publish s --to console --once --option logger=true");
    assert!(logged.out.is_empty() && logged.err.contains(&format!("INFO [{A},{b}]")));
}

#[test]
fn a_bad_address_or_option_is_named_and_a_password_is_not() {
    let (shell, _) = shell();
    for (arguments, expected) in [
        ("--to nats://feed:secret@127.0.0.1:1/S", "goes in an option"),
        ("--to nats://127.0.0.1:1/a.b", "a stream is"),
        ("--to kdb://127.0.0.1:1", "/TARGET"),
        ("--to mqtt://127.0.0.1:1/t", "kafka://"),
        ("--to console --option pasword=secret", "pasword"),
        ("--to console --option secret", "KEY=VALUE"),
        ("--to console --option timestamp=paris", "utc or local or none"),
        ("--to console --cursor-file input", "other than a cursor"),
    ] {
        let outcome = shell.run(&format!("publish s --once {arguments}"));
        assert_eq!(outcome.status, Some(1));
        assert!(
            outcome.err.contains(expected) && !outcome.err.contains("secret"),
            "{}",
            outcome.err
        );
    }
}
