//! Each operation on a run-time schema, over shapes that nothing was tuned to, beside a plain copy.

use std::hint::black_box;

use anyhow::{Result, ensure};
use ticksnap::{Options, Reader, Record, Row, Schema, Selection, Stamped, Ticks, Writer};

use crate::operations::take;
use crate::report::{Contender, Report, time};
use crate::workload::{Scratch, options, shuffled};

struct Shape {
    name: &'static str,
    /// The type of the field that follows `group: u64`.
    payload: &'static str,
    series: usize,
    options: Options,
}

pub fn run(report: &mut Report) -> Result<()> {
    let shape = |name, payload, series, options| Shape { name, payload, series, options };
    let (plain, group) = (Options::default, Some(vec!["group".into()]));
    let shapes = [
        shape("16 B, 10 series", "f64", 10, plain()),
        shape("4 KB, 1,000 series", "f64[511]", 1000, plain()),
        shape("nulls, 500,000 series", "f64[4]?", 500_000, plain()),
        shape("depth 100,000", "f64[5]", 10, Options { num_ticks: Some(100_000), ..plain() }),
        shape(
            "1,000 groups a symbol",
            "f64[5]",
            10_000,
            Options { group_by: group.clone(), ..plain() },
        ),
        shape("dedup", "f64[5]", 10_000, Options { dedup_field: group, ..plain() }),
    ];
    shapes.into_iter().try_for_each(|shape| {
        if report.wants(&format!("Shape: {}", shape.name)) {
            measure(report, shape)
        } else {
            Ok(())
        }
    })
}

fn measure(
    report: &mut Report,
    Shape { name, payload, series: count, options: stored }: Shape,
) -> Result<()> {
    let (scratch, schema) =
        (Scratch::new()?, Schema::parse([("group", "u64"), ("payload", payload)])?);
    let groups = if stored.group_by.is_some() { 1000 } else { 1 };
    let (db, depth, size) =
        (scratch.database(), stored.num_ticks.unwrap_or(1) as usize, schema.size());
    let mut writer = Writer::<Row>::builder(&db, "s")
        .options(Options { schema: Some(schema.clone()), ..stored })
        .open()?;
    let (reader, symbols) = (Reader::<Row>::open(&db, "s")?, options(count / groups));
    let (order, mut row) = (shuffled(count), Row::blank(&schema));
    let keys: Vec<(&str, u64)> = order
        .iter()
        .map(|index| (symbols[index / groups].as_str(), (index % groups) as u64))
        .collect();
    let passes = (50_000_000 / (size + 64) / count).max(depth);
    let (mut plain, mut spare) = (vec![1u8; count * depth * size], vec![1u8; count * depth * size]);
    let mut compare = |operation: &str,
                       operations: usize,
                       ours: &mut dyn FnMut() -> Result<()>,
                       copy: &mut dyn FnMut()| {
        let ours = Contender::new("ticksnap", || time(operations, &mut *ours));
        let copy = Contender::new("plain copy", || {
            time(operations, || {
                copy();
                Ok(())
            })
        });
        report.compare(&format!("Shape: {name}: {operation}"), vec![ours, copy])
    };
    let record = vec![2; size];
    let mut copy_each = || {
        for pass in 0..passes {
            order.iter().for_each(|index| {
                plain[(index * depth + pass % depth) * size..][..size].copy_from_slice(&record)
            });
            black_box(&mut plain);
        }
    };
    let mut write_pass = |writer: &mut Writer| {
        keys.iter().try_for_each(|&(symbol, group)| {
            row.as_bytes_mut()[..8].copy_from_slice(&group.to_le_bytes());
            writer.write(symbol, 1, &row).map(drop)
        })
    };
    let operations = passes * count;
    compare(
        "write by name",
        operations,
        &mut || Ok((0..passes).try_for_each(|_| write_pass(&mut writer))?),
        &mut copy_each,
    )?;

    let group_of = |group: u64| Vec::from_iter((groups > 1).then(|| group.into()));
    let ids: Vec<_> = keys
        .iter()
        .map(|&(symbol, group)| writer.series_in(symbol, &group_of(group)))
        .collect::<Result<_, _>>()?;
    let mut update_pass = || {
        ids.iter()
            .try_for_each(|&id| writer.update(id, 2, |row| row.as_bytes_mut()[8] ^= 1).map(drop))
    };
    compare(
        "update by handle",
        operations,
        &mut || Ok((0..passes).try_for_each(|_| update_pass())?),
        &mut copy_each,
    )?;

    let handles: Vec<_> = keys
        .iter()
        .map(|&(symbol, group)| reader.series_in(symbol, &group_of(group)))
        .collect::<Result<_, _>>()?;
    let mut tick = Stamped::blank(&schema);
    let mut read_all = || {
        for handle in (0..passes).flat_map(|_| &handles) {
            ensure!(handle.latest_into(&mut tick)? && tick.time == 2);
        }
        Ok(())
    };
    compare("latest by handle", operations, &mut read_all, &mut copy_each)?;

    if groups == 1 {
        let mut read_all = || {
            for (symbol, _) in (0..passes).flat_map(|_| &keys) {
                ensure!(reader.latest_into(symbol, &mut tick)? && tick.time == 2);
            }
            Ok(())
        };
        compare("latest by name", operations, &mut read_all, &mut copy_each)?;
    }

    let repeats = passes / depth;
    let mut copy_all = || (0..repeats).for_each(|_| black_box(&mut spare).copy_from_slice(&plain));
    let (mut cut, all) = (reader.cut()?, Selection::all());
    compare(
        "cut, per tick",
        operations,
        &mut || Ok((0..repeats).try_for_each(|_| reader.cut_into(&all, depth, &mut cut))?),
        &mut copy_all,
    )?;
    ensure!(cut.len() == count * depth);
    if depth > 1 {
        let mut ticks = Ticks::default();
        compare(
            "last N, per tick",
            count * depth,
            &mut || {
                Ok(handles.iter().try_for_each(|handle| handle.last_n_into(depth, &mut ticks))?)
            },
            &mut copy_all,
        )?;
    }

    let (mut follower, burst) = (
        reader.follower().new_only().start()?,
        (writer.spec().journal_ticks as usize / 2).min(operations),
    );
    let follow = Contender::new("ticksnap", || {
        ids.iter()
            .cycle()
            .take(burst)
            .try_for_each(|&id| writer.update(id, 2, |_| {}).map(drop))?;
        time(burst, || take(&mut follower, burst))
    });
    let (queue, mut taken) = (vec![1u8; burst * size], vec![0; size]);
    let copy = Contender::new("plain copy", || {
        time(burst, || {
            queue.chunks(size).for_each(|record| black_box(&mut taken).copy_from_slice(record));
            Ok(())
        })
    });
    report.compare(&format!("Shape: {name}: follow"), vec![follow, copy])
}
