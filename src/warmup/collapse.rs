//! Reduces many shapes to the few that need different kernels.
//!
//! The kernels that MIOpen compiles on a miss take sizes at run time. Its im2col is the exception:
//! it has one variant for a tiny output, one for a single tile and one past 32-bit indices.

use crate::probe::shape::{Axis, Direction, Shape};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

const TINY_SIDE: u32 = 8;
const TILE_WIDTH: u32 = 32;
/// Up to here a larger shape is the more typical one. Past it, one is only slower, or may not fit.
const COMFORTABLE_ELEMENTS: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Size {
    Tiny,
    OneTile,
    Usual,
    Huge,
}

fn size(shape: &Shape) -> Size {
    match shape.axes[..] {
        _ if shape.column_elements() > i32::MAX.unsigned_abs().into() => Size::Huge,
        [height, width] if height.y <= TINY_SIDE && width.y <= TINY_SIDE => Size::Tiny,
        [height, width] if height.y <= TINY_SIDE && width.y <= TILE_WIDTH => Size::OneTile,
        _ => Size::Usual,
    }
}

/// Everything but the lengths. Other builds of MIOpen choose solvers by channels and batch too.
fn layer(shape: &Shape) -> (Shape, Size) {
    let axes = shape
        .axes
        .iter()
        .map(|axis| Axis {
            x: 0,
            y: 0,
            ..*axis
        })
        .collect();
    (
        Shape {
            axes,
            batch: shape.batch.min(2),
            ..shape.clone()
        },
        size(shape),
    )
}

/// Shapes with the same value most likely share their kernels.
fn kernel(shape: &Shape) -> impl std::hash::Hash + Eq + use<> {
    let geometry = shape.axes.iter().map(|axis| (axis.span(), axis.stride));
    let forward = (shape.direction == Direction::Forward)
        .then(|| (geometry.collect::<Vec<_>>(), size(shape)));
    (shape.dtype, shape.axes.len(), forward)
}

pub fn for_compiling(shapes: Vec<Shape>) -> Vec<Shape> {
    let (mut kept, mut positions) = (Vec::<Shape>::new(), HashMap::new());
    let distance = |shape: &Shape| {
        shape
            .column_elements()
            .saturating_mul(shape.batch.into())
            .abs_diff(COMFORTABLE_ELEMENTS)
    };
    for shape in shapes {
        match positions.entry(layer(&shape)) {
            Entry::Vacant(entry) => {
                entry.insert(kept.len());
                kept.push(shape);
            }
            Entry::Occupied(entry) if distance(&shape) < distance(&kept[*entry.get()]) => {
                kept[*entry.get()] = shape
            }
            Entry::Occupied(_) => {}
        }
    }
    // One of each kernel goes first, so that no two workers compile the same one at once.
    let mut known = HashSet::new();
    let (mut ordered, repeats): (Vec<_>, Vec<_>) = kept
        .into_iter()
        .partition(|shape| known.insert(kernel(shape)));
    let other_lengths: Vec<_> = ordered
        .iter()
        .flat_map(other_lengths)
        .filter(|shape| known.insert(kernel(shape)))
        .collect();
    ordered.extend(repeats.into_iter().chain(other_lengths));
    ordered
}

/// A 1-D layer will also meet inputs shorter and longer than the logged ones.
fn other_lengths(shape: &Shape) -> Vec<Shape> {
    match shape.axes[..] {
        [height, width]
            if height.x == 1 && shape.direction == Direction::Forward && width.span() > 1 =>
        {
            let resized = [8 * TILE_WIDTH, TILE_WIDTH, TINY_SIDE].map(|length| Shape {
                axes: vec![height, width.with_y(length)],
                ..shape.clone()
            });
            resized
                .into_iter()
                .filter_map(|shape| shape.checked().ok())
                .collect()
        }
        _ => Vec::new(),
    }
}
