//! Reading `locator.yaml`.

use std::path::Path;

use ticksnap_format::Result;
use ticksnap_locator::Locator;

fn load(bytes: impl AsRef<[u8]>) -> Result<Locator> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("locator.yaml");
    std::fs::write(&path, bytes).unwrap();
    Locator::load(path)
}

const TWO: &str = "databases:\n  CEP_SNAPSHOT:\n    SAVE_SNAPSHOT_DIR: /a\n  MARKET:\n    SAVE_SNAPSHOT_DIR: /b\n    CHECKPOINT_DIR: none\n    readers: 50\n";

#[test]
fn paths_start_at_the_locator_and_expand() -> Result<()> {
    let locator = load(
        "databases: {A: {SAVE_SNAPSHOT_DIR: here, CHECKPOINT_DIR: ~/x}, B: {SAVE_SNAPSHOT_DIR: '/${CARGO_PKG_NAME}/b'}}",
    )?;
    assert_eq!(
        locator.database("A")?.save_snapshot_dir(),
        locator.path().unwrap().with_file_name("here")
    );
    assert_eq!(locator.database("A")?.durable_dir(), dirs::home_dir().unwrap().join("x"));
    assert_eq!(locator.database("B")?.durable_dir(), Path::new("/ticksnap-locator/b"));
    Ok(())
}

#[test]
fn the_examples_load() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page = std::fs::read_to_string(root.join("docs/locator.md")).unwrap();
    let in_the_manual = page.split("```").nth(1).unwrap().trim_start_matches("yaml");
    for locator in [load(in_the_manual)?, Locator::load(root.join("locator.yaml"))?] {
        assert_eq!(
            locator.database("MARKET")?.save_snapshot_dir(),
            Path::new("/dev/shm/ticksnap/market")
        );
    }
    Ok(())
}

#[test]
fn an_editors_habits_make_no_difference() -> Result<()> {
    let utf16: Vec<u8> =
        format!("\u{feff}{TWO}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{TWO}"),
        TWO.replace('\n', "  \r\n\r\n"),
        TWO.replace("SAVE_SNAPSHOT_DIR", "save_snapshot_dir").replace("none", "None"),
    ];
    for variant in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(load(variant)?.databases(), load(TWO)?.databases());
    }
    Ok(())
}

#[test]
fn mistakes_name_the_locator_and_the_cause() {
    let cases = [
        (
            TWO.replace("CHECKPOINT_DIR", "CHECKPOINTS"),
            "database \"MARKET\": unknown key \"CHECKPOINTS\"; did you mean \"CHECKPOINT_DIR\"?",
        ),
        (TWO.replace("databases", "database"), "did you mean \"databases\"?"),
        (TWO.replace("MARKET", "CEP_SNAPSHOT"), "duplicate"),
        (TWO.replace("/b", "/a/"), "both use"),
        (TWO.replace("/b", "${NOBODY_SET_THIS}/b"), "NOBODY_SET_THIS, which is not set"),
        (TWO.replace(" none", ""), "CHECKPOINT_DIR needs one value"),
        (TWO.replace("    SAVE_SNAPSHOT_DIR: /a\n", ""), "SAVE_SNAPSHOT_DIR is missing"),
        (TWO.replace("    readers", "\treaders"), "line 7"),
        (String::new(), "no `databases:`"),
        ("#".repeat(2 << 20), "limit"),
    ];
    for (text, cause) in cases {
        let message = load(text).unwrap_err().to_string();
        assert!(message.contains("locator.yaml") && message.contains(cause), "{message}");
    }
    assert!(
        load(TWO)
            .unwrap()
            .database("market")
            .unwrap_err()
            .to_string()
            .contains("did you mean \"MARKET\"?")
    );
}

#[test]
fn the_option_wins_then_the_prefix_then_the_default() -> Result<()> {
    let locator = load(TWO)?;
    let resolve = |database, symbol, default| {
        locator
            .resolve(database, [symbol], default)
            .map(|(db, bare)| format!("{} {}", db.name(), bare[0]))
    };
    assert_eq!(resolve(Some("MARKET"), "OTHER::A", Some("X"))?, "MARKET A");
    assert_eq!(resolve(None, "MARKET::A::B", Some("X"))?, "MARKET A::B");
    assert_eq!(resolve(None, "A", Some("MARKET"))?, "MARKET A");
    assert_eq!(resolve(None, "::A::B", None)?, "CEP_SNAPSHOT A::B");
    assert!(locator.resolve(None, ["MARKET::A", "CEP_SNAPSHOT::B"], None).is_err());
    Ok(())
}
