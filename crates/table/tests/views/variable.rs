use ticksnap_table::{Result, Variable, VariableMode};

use crate::{assert_fails, batch, integers, rows, texts};

fn contents(name: &str, columns: &str) -> String {
    rows(&Variable::get(name).unwrap().table().unwrap().unwrap(), columns)
}

#[test]
fn case_32_append_outlives_its_writer_and_is_reset_by_the_next() -> Result<()> {
    for mode in [VariableMode::Append, VariableMode::Upsert] {
        let variable = Variable::create("case 32", mode, &[])?;
        variable.write(&batch([("x", integers(&[-10, -8, -6, -4, -2]))]))?;
        variable.write(&batch([("x", integers(&[0, 2, 4, 6, 8, 10]))]))?;
        assert_fails(variable.write(&batch([("x", texts(&["a"]))])), "the variable has");
        drop(variable);
        assert_eq!(contents("case 32", "x"), "-10 -8 -6 -4 -2 0 2 4 6 8 10");
    }
    Ok(())
}

#[test]
fn case_33_upsert_goes_by_key() -> Result<()> {
    let variable = Variable::create("case 33", VariableMode::Upsert, &["k".into()])?;
    let write =
        |keys, values| variable.write(&batch([("k", integers(keys)), ("v", texts(values))]));
    write(&[1, 2, 3], &["a", "b", "c"])?;
    write(&[4, 5], &["d", "e"])?;
    assert_eq!(contents("case 33", "k,v"), "1,a 2,b 3,c 4,d 5,e");
    (0..9).try_for_each(|_| write(&[2, 6, 2], &["x", "f", "y"]))?;
    assert_eq!(contents("case 33", "k,v"), "1,a 2,y 3,c 4,d 5,e 6,f");
    Ok(())
}

#[test]
fn overwrite_keeps_the_last_batch() -> Result<()> {
    let variable = Variable::create("overwritten", VariableMode::Overwrite, &[])?;
    variable.write(&batch([("x", integers(&[1, 2]))]))?;
    variable.write(&batch([("x", integers(&[3]))]))?;
    assert_eq!(contents("overwritten", "x"), "3");
    assert_fails(Variable::create("keyed", VariableMode::Overwrite, &["x".into()]), "key");
    Ok(())
}
