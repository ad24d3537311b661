//! Changing a snapshot's depth, options or fields, and keeping its ticks.

use ticksnap_format::{
    Error, Field, FieldType, Key, RawTick, RawTicks, Result, Schema, Sizing, Spec, Store, Value,
    WritableStore,
};
use ticksnap_locator::Place;

use crate::Options;
use crate::home::Home;

/// What [`alter`] changes. The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Alteration {
    /// New values for `num_ticks`, `reread_prevention_level`, `dedup_field`, `dedup_ties`,
    /// `journal_ticks` and `checkpoint_interval`. Fewer ticks keep the newest.
    pub options: Options,
    /// Fields to add, which must be nullable, or to give another type, which must hold every value.
    pub fields: Vec<Field>,
    /// Fields to drop. One that is among `fields` too keeps its place, and starts as null.
    pub drop_fields: Vec<String>,
    /// Old and new names of fields. The other lists use the old names.
    pub rename: Vec<(String, String)>,
    /// Drops each series whose newest `TICK_TIME` is before this.
    pub drop_before: Option<i64>,
}

/// What an alteration left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Altered {
    /// Series kept.
    pub series: u64,
    /// Series dropped for being old or empty.
    pub dropped_series: u64,
}

/// Rewrites a snapshot as a new incarnation, or else leaves it as it was. Fails if it has a writer.
pub fn alter(place: &Place, alteration: &Alteration) -> Result<Altered> {
    if !place.has_files()? {
        return Err(place.not_found());
    }
    let home = Home::acquire(place)?;
    let source = home.load_for_copying()?.ok_or_else(|| place.not_found())?;
    let (draft, altered) = alteration.draft(&home, &source)?;
    home.publish(&draft)?;
    home.announce(&draft).map(|()| altered)
}

impl Alteration {
    /// The successor of `source`, with its ticks.
    pub(crate) fn draft(&self, home: &Home, source: &Store) -> Result<(WritableStore, Altered)> {
        let (spec, origins) = self.plan(source.spec())?;
        let draft = home.draft_live(&spec, Sizing::for_series(source.series_count()))?;
        let altered = convert_all(source, &draft, &origins, self.drop_before)?;
        Ok((draft, altered))
    }

    /// The new spec and, for each of its fields, the old field that it comes from.
    fn plan<'a>(&self, old: &'a Spec) -> Result<(Spec, Vec<Option<&'a Field>>)> {
        for name in self.drop_fields.iter().chain(self.rename.iter().map(|(from, _)| from)) {
            old.schema.field(name)?;
        }
        let is_dropped = |field: &Field| self.drop_fields.contains(&field.name);
        let is_given = |field: &Field| self.fields.iter().any(|new| new.name == field.name);
        let kept = old.schema.fields().iter().filter(|field| !is_dropped(field) || is_given(field));
        let mut fields: Vec<(Field, Option<&Field>)> =
            kept.map(|field| (field.clone(), Some(field).filter(|_| !is_dropped(field)))).collect();
        for new in &self.fields {
            match fields.iter_mut().find(|(field, _)| field.name == new.name) {
                Some((field, origin)) if origin.is_some() || new.nullable => *field = new.clone(),
                None if new.nullable => fields.push((new.clone(), None)),
                _ => {
                    return Err(Error::invalid(
                        "schema",
                        format!("the stored ticks have no {:?}, so it must be nullable", new.name),
                    ));
                }
            }
        }
        let mut spec = self.options.applied_to(old.clone())?;
        if spec.group_by != old.group_by {
            return Err(Error::invalid(
                "group_by",
                "alter cannot regroup; read the snapshot and write it anew",
            ));
        }
        let names = fields
            .iter_mut()
            .map(|(field, _)| &mut field.name)
            .chain(&mut spec.group_by)
            .chain(&mut spec.dedup_field);
        for name in names {
            if let Some((_, to)) = self.rename.iter().find(|(from, _)| from == name) {
                name.clone_from(to);
            }
        }
        let (fields, origins): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        // A struct's own padding is kept for as long as no field moves.
        spec.schema = match self.fields.is_empty() && self.drop_fields.is_empty() {
            true => Schema::with_offsets(fields, old.schema.size())?,
            false => Schema::new(fields)?,
        };
        spec.check().map(|()| (spec, origins))
    }
}

fn convert_all(
    source: &Store,
    target: &WritableStore,
    origins: &[Option<&Field>],
    drop_before: Option<i64>,
) -> Result<Altered> {
    let (old_size, schema) = (source.spec().schema.size(), &target.spec().schema);
    let (mut old, mut new) = (RawTicks::new(old_size), RawTicks::new(schema.size()));
    let (mut key, mut record, mut group) =
        (Vec::new(), vec![0; schema.size()], vec![0; target.grouping().size()]);
    let mut altered = Altered::default();
    target.inherit_status(source.status());
    source.bookmark()?.map(|bytes| target.set_bookmark(&bytes)).transpose()?;
    for id in 0..source.series_count() {
        let at = source.series(id.into())?;
        old.truncate(0);
        let number = source.last_n(at, target.spec().num_ticks, old_size, &mut old)?;
        if old.iter().next_back().is_none_or(|newest| Some(newest.time) < drop_before) {
            altered.dropped_series += 1;
            continue;
        }
        new.truncate(0);
        for tick in old.iter() {
            for (field, origin) in schema.fields().iter().zip(origins) {
                origin
                    .map(|origin| convert(origin, tick.record, field, &mut record))
                    .transpose()?;
            }
            new.push(RawTick { record: &record, ..tick });
        }
        target.grouping().pack(&record, &mut group);
        let key = Key { symbol: source.key(at, &mut key)?.symbol, group: &group };
        if target.find(key)?.is_some() {
            return Err(Error::invalid(
                "schema",
                format!("two groups of {:?} would become one", key.symbol),
            ));
        }
        target.add_copy(key, number, source.dedup_floor(at), new.iter())?;
        altered.series += 1;
    }
    Ok(altered)
}

#[inline]
fn convert(from: &Field, old: &[u8], to: &Field, new: &mut [u8]) -> Result<()> {
    if (from.ty, from.nullable) == (to.ty, to.nullable) {
        new[to.offset..][..to.size()].copy_from_slice(&old[from.offset..][..from.size()]);
        return Ok(());
    }
    match (from.get(old)?, to.ty) {
        // A column of codes may have looked like one of numbers.
        (
            value @ (Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Decimal(_)),
            FieldType::String(_),
        ) => to.set(new, &value.to_string().into()),
        (value, _) => to.set(new, &value),
    }
}
