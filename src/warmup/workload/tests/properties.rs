use crate::probe::shape::{Axis, Direction, Dtype, Shape};
use crate::warmup::collapse;
use crate::warmup::workload::Collector;
use proptest::prelude::*;
use proptest::{collection::vec, sample::Index, sample::select};

fn shapes() -> impl Strategy<Value = Shape> {
    let axis = (0..5000u32, 1..12u32, 0..9u32, 1..9u32, 1..9u32).prop_map(
        |(extra, filter, pad, stride, dilation)| {
            Axis {
                x: 0,
                y: 0,
                filter,
                pad,
                stride,
                dilation,
            }
            .with_x(filter * dilation + extra)
        },
    );
    let kinds = (
        select(&Dtype::ALL[..]),
        select(&[Direction::Forward, Direction::BackwardData][..]),
    );
    (
        kinds,
        [1..300u32, 1..300, 1..300, 1..5],
        vec(axis, 2..=3),
        any::<[bool; 3]>(),
    )
        .prop_map(
            |((dtype, direction), [batch, x, y, groups], axes, channels_last)| {
                let (x_channels, y_channels) = (x * groups, y * groups);
                Shape {
                    dtype,
                    direction,
                    batch,
                    x_channels,
                    y_channels,
                    groups,
                    axes,
                    channels_last,
                }
            },
        )
}

fn command(shape: &Shape) -> String {
    let Shape {
        batch,
        x_channels,
        y_channels,
        groups,
        ..
    } = shape;
    let dtype = match shape.dtype {
        Dtype::Fp16 => "fp16",
        Dtype::Bf16 => "bfp16",
        Dtype::Fp32 => "",
    };
    let mut line = format!(
        "./bin/MIOpenDriver conv{dtype} -n {batch} -c {x_channels} -k {y_channels} -g {groups}"
    );
    for (axis, letters) in shape.axes.iter().rev().zip(["Wxqvj", "Hypul", "!@$#^"]) {
        let values = [axis.x, axis.filter, axis.pad, axis.stride, axis.dilation];
        line.extend(
            letters
                .chars()
                .zip(values)
                .map(|(letter, value)| format!(" -{letter} {value}")),
        );
    }
    for (tensor, last) in ["in", "fil", "out"].into_iter().zip(shape.channels_last) {
        line += &format!(" --{tensor}_layout {}", if last { "NHWC" } else { "NCHW" });
    }
    let direction = if shape.direction == Direction::Forward {
        1
    } else {
        2
    };
    format!(
        "{line} --spatial_dim {} -F {direction} -t 1",
        shape.axes.len()
    )
}

fn collect(bytes: &[u8]) -> Vec<Shape> {
    Collector::default().read(bytes).unwrap().shapes
}

proptest! {
    #![proptest_config(crate::base::property_config())]

    #[test]
    fn a_key_reads_back_as_its_shape(shape in shapes()) {
        prop_assert_eq!(collect(shape.to_string().as_bytes()), [shape]);
    }

    #[test]
    fn a_command_gives_the_same_shape_as_its_key(shape in shapes()) {
        prop_assert_eq!(collect(command(&shape).as_bytes()), [shape]);
    }

    #[test]
    fn whatever_is_read_from_a_damaged_line_can_go_to_the_probe(
        shape in shapes(),
        is_key: bool,
        at: Index,
        length in 0..4usize,
        junk in prop_oneof!["[0-9]{0,11}", "[-x_ \\\\\"\u{1b}\0\r\n]{0,3}", ".{0,3}", Just(" -m trans ".to_owned())],
    ) {
        let mut line = if is_key { shape.to_string() } else { command(&shape) };
        let start = at.index(line.len() - length);
        line.replace_range(start..start + length, &junk);
        for shape in collapse::for_compiling(collect(line.as_bytes())) {
            prop_assert_eq!(shape.to_string().parse(), Ok(shape));
        }
    }

    #[test]
    fn random_bytes_hide_no_shape_and_make_none(noise: Vec<u8>, shape in shapes()) {
        prop_assert_eq!(collect(&[&noise[..], b"\n", shape.to_string().as_bytes()].concat()), [shape]);
    }
}
