//! Stores the features that are computed from held ones: first the encoded, and then the joined.

use std::collections::HashMap;
use std::sync::Arc;

use super::Joined;
use super::fit::fit;
use super::held::{CHUNK_VALUES, Held};
use super::owner::Owner;
use super::writer::FeatureWriter;
use crate::formats::{Coding, Field, MAX_FEATURE_BYTES, Transform, store_real};
use crate::plan::{TRAIN_MASK, Vector};
use crate::store::StoredFeature;
use crate::worker::Worker;
use crate::{Error, Result};

pub fn write(worker: &mut Worker, owner: &mut Owner, joined: &mut Joined) -> Result<()> {
    let schema = &worker.plan.schema;
    let subject = owner.subject;
    for field in
        schema.fields(subject).filter(|field| field.is_stored() && field.coding.is_computed())
    {
        encode(worker, field, owner, joined)?;
    }
    for vector in schema.vectors.iter().filter(|vector| vector.subject == subject) {
        join(worker, vector, owner, joined)?;
    }
    owner.held.clear();
    Ok(())
}

fn encode(
    worker: &mut Worker,
    field: &Field,
    owner: &mut Owner,
    joined: &mut Joined,
) -> Result<()> {
    let held = owner.held.remove(&field.name).expect("its values have been read");
    let mut coding = field.coding.clone();
    if coding.needs_fit() && coding.fitted.is_none() {
        coding.fitted = Some(fit(&mut worker.runtime, &coding, &held, owner.held.get(TRAIN_MASK))?);
    }
    let coding = Arc::new(coding);
    let feature = StoredFeature {
        shape: if coding.is_hot() {
            vec![coding.fitted().classes.len().max(1) as u64]
        } else {
            field.shape.clone()
        },
        time: held.feature.time.filter(|_| coding.transform.is_none()),
        coding: Some(Arc::clone(&coding)),
        ..owner.feature(&field.name, field.stored_dtype)
    };
    owner.write(worker, feature.clone(), joined, |writer| {
        let check = || worker.runtime.cancel.check();
        if coding.is_hot() {
            write_hot(&held, &coding, &feature, writer, check)
        } else {
            write_numbers(&held, &coding, &feature, writer, check)
        }
    })
}

fn write_numbers(
    held: &Held,
    coding: &Coding,
    feature: &StoredFeature,
    writer: &mut FeatureWriter,
    check: impl Fn() -> Result<()>,
) -> Result<()> {
    let &StoredFeature { ref name, dtype, .. } = feature;
    let len = feature.len();
    let mut reals = held.reals();
    let mut rows = Vec::new();
    while let values @ [_, ..] = reals.next(CHUNK_VALUES.div_ceil(len))? {
        check()?;
        if let Some(value) = values
            .iter()
            .find(|&&it| it <= -1.0)
            .filter(|_| coding.transform == Some(Transform::Log))
        {
            let problem =
                format!("the feature {name:?} has the value {value}, and `log` needs more than -1");
            return Err(Error::invalid(
                problem,
                "leave such rows out with `where`, or choose `standard` or `quantile`",
            ));
        }
        rows.resize(values.len() * dtype.bytes(), 0);
        for ((&value, out), at) in
            values.iter().zip(rows.chunks_exact_mut(dtype.bytes())).zip((0..len).cycle())
        {
            store_real(coding.apply(at, value), dtype, out)
                .ok_or_else(|| Error::misfit(name, dtype))?;
        }
        writer.extend(&rows)?;
    }
    Ok(())
}

fn write_hot(
    held: &Held,
    coding: &Coding,
    feature: &StoredFeature,
    writer: &mut FeatureWriter,
    check: impl Fn() -> Result<()>,
) -> Result<()> {
    let size = feature.dtype.bytes();
    let fitted =
        HashMap::<_, usize>::from_iter(coding.fitted().classes.iter().zip((0..).step_by(size)));
    let places = Vec::from_iter(held.feature.classes.iter().flatten().map(|name| fitted.get(name)));
    let mut one = vec![0; size];
    store_real(1.0, feature.dtype, &mut one);
    let mut row = vec![0; feature.row_bytes()];
    held.for_each_where(
        None,
        |_| true,
        |classes| {
            row.fill(0);
            for &place in classes
                .iter()
                .filter(|&&class| class >= 0.0)
                .filter_map(|&class| places[class as usize])
            {
                row[place..][..size].copy_from_slice(&one);
            }
            check().and_then(|()| writer.push(&row))
        },
    )
}

fn join(worker: &Worker, vector: &Vector, owner: &mut Owner, joined: &mut Joined) -> Result<()> {
    let &Vector { ref name, dtype, .. } = vector;
    let members = Vec::from_iter(vector.members.iter().map(|member| owner.held[member].clone()));
    let len = members.iter().map(|member| member.feature.len()).sum::<usize>();
    let feature = StoredFeature {
        shape: vec![len as u64],
        coding: Some(Arc::new(Coding { join: vector.members.clone(), ..Coding::default() })),
        ..owner.feature(name, dtype)
    };
    let width = feature.row_bytes();
    if width > MAX_FEATURE_BYTES {
        return Err(Error::invalid(
            format!("a row of {name:?} would be over 256 KiB"),
            "join fewer features",
        ));
    }
    let mut readers = Vec::from_iter(members.iter().map(Held::reals));
    let mut rows = Vec::new();
    owner.write(worker, feature, joined, |writer| {
        loop {
            worker.runtime.cancel.check()?;
            let mut offset = 0;
            for (member, reader) in members.iter().zip(&mut readers) {
                let values =
                    reader.next(CHUNK_VALUES.div_ceil(len))?.chunks_exact(member.feature.len());
                rows.resize(values.len() * width, 0);
                for (values, row) in values.zip(rows.chunks_exact_mut(width)) {
                    let mut pairs =
                        values.iter().zip(row[offset..].chunks_exact_mut(dtype.bytes()));
                    pairs
                        .try_for_each(|(&value, out)| store_real(value, dtype, out))
                        .ok_or_else(|| Error::misfit(name, dtype))?;
                }
                offset += member.feature.len() * dtype.bytes();
            }
            if rows.is_empty() {
                return Ok(());
            }
            writer.extend(&rows)?;
        }
    })
}
