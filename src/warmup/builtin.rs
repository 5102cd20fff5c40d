//! The `builtin` workload: one small shape for each geometry that speech and image models share.

#[cfg(test)]
mod tests;

use crate::probe::shape::{Axis, Direction, Dtype, Shape};

/// The release whose shapes these are. Records hold it, so other upgrades leave a cache warm.
pub const LAST_CHANGED_IN: &str = "0.1.0";

const CHANNELS: u32 = 16;
/// Output sizes past the tiles for which MIOpen has special kernels, in one, two and three dimensions.
const OUTPUT: [u32; 3] = [200, 40, 10];

/// Filter, stride and dilation.
type Geometry = (u32, u32, u32);

/// Speech decoders, whose first layers also see only a few frames.
const SHORT_1D: [Geometry; 2] = [(3, 1, 1), (7, 1, 1)];
const FORWARD_1D: [Geometry; 18] = [
    // Codec decoders and vocoders. With stride 1, only (filter - 1) * dilation tells kernels apart.
    (7, 1, 3),
    (7, 1, 9),
    (5, 1, 1),
    (9, 1, 1),
    (11, 1, 1),
    (7, 1, 5),
    (11, 1, 5),
    (5, 1, 3),
    (15, 1, 1),
    // Speech encoders.
    (3, 2, 1),
    (2, 2, 1),
    (10, 5, 1),
    (128, 1, 1),
    (4, 2, 1),
    (8, 4, 1),
    (16, 8, 1),
    (5, 2, 1),
    (1, 1, 1),
];
const FORWARD_2D: [Geometry; 11] = [
    (3, 1, 1),
    (3, 2, 1),
    (7, 2, 1),
    (1, 2, 1),
    (5, 1, 1),
    (7, 1, 1),
    (4, 2, 1),
    (2, 2, 1),
    (4, 4, 1),
    (14, 14, 1),
    (16, 16, 1),
];
/// A classifier's last stages have only a few pixels.
const SHORT_2D: [Geometry; 2] = [(3, 1, 1), (3, 2, 1)];
const FORWARD_3D: [Geometry; 1] = [(3, 1, 1)];

/// The most needed shapes come first, since a timeout cuts off the rest.
pub fn shapes() -> Vec<Shape> {
    let mut geometries = vec![(1, (4, 2, 1), Direction::BackwardData, OUTPUT[0], 1)];
    let mut add = |rank: usize, list: &[Geometry], output, groups| {
        geometries.extend(
            list.iter()
                .map(|&geometry| (rank, geometry, Direction::Forward, output, groups)),
        );
    };
    add(1, &SHORT_1D, OUTPUT[0], 1);
    add(1, &FORWARD_1D[..2], OUTPUT[0], 1);
    add(1, &[(7, 1, 1)], OUTPUT[0], CHANNELS);
    add(1, &SHORT_1D, 8, 1);
    add(1, &SHORT_1D, 32, 1);
    add(1, &FORWARD_1D[..2], 32, 1);
    add(2, &FORWARD_2D, OUTPUT[1], 1);
    add(1, &FORWARD_1D[2..], OUTPUT[0], 1);
    add(2, &SHORT_2D, 7, 1);
    add(3, &FORWARD_3D, OUTPUT[2], 1);
    geometries.extend([
        (2, (4, 2, 1), Direction::BackwardData, OUTPUT[1], 1),
        (3, (2, 2, 1), Direction::BackwardData, OUTPUT[2], 1),
    ]);
    let shapes = geometries
        .into_iter()
        .flat_map(|(rank, geometry, direction, output, groups)| {
            Dtype::ALL.map(|dtype| Shape {
                dtype,
                direction,
                batch: 1,
                x_channels: CHANNELS,
                y_channels: CHANNELS,
                groups,
                axes: axes(rank, geometry, output),
                channels_last: [false; 3],
            })
        });
    shapes.collect()
}

fn axes(rank: usize, (filter, stride, dilation): Geometry, output: u32) -> Vec<Axis> {
    let flat = Axis {
        x: 1,
        y: 1,
        filter: 1,
        pad: 0,
        stride: 1,
        dilation: 1,
    };
    let axis = Axis {
        filter,
        stride,
        dilation,
        ..flat
    }
    .with_y(output);
    if rank == 1 {
        vec![flat, axis]
    } else {
        vec![axis; rank]
    }
}
