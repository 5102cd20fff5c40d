//! One convolution problem. Its text form is MIOpen's find-db key.

use std::fmt;
use std::str::FromStr;

/// No tensor side, channel count or batch comes near this, and it keeps MIOpen's `int`s in range.
const LARGEST_NUMBER: u32 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dtype {
    Fp16,
    Bf16,
    Fp32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    /// How PyTorch runs a transposed convolution: from `y` to `x`.
    BackwardData,
}

/// One spatial axis. `x` and `y` are the forward convolution's input and output, in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub x: u32,
    pub y: u32,
    pub filter: u32,
    pub pad: u32,
    pub stride: u32,
    pub dilation: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub dtype: Dtype,
    pub direction: Direction,
    pub batch: u32,
    pub x_channels: u32,
    pub y_channels: u32,
    pub groups: u32,
    /// Height and width, after depth in three dimensions. A 1-D convolution has height 1.
    pub axes: Vec<Axis>,
    /// For `x`, the filter and `y`.
    pub channels_last: [bool; 3],
}

impl Dtype {
    pub const ALL: [Self; 3] = [Self::Fp16, Self::Bf16, Self::Fp32];

    pub fn bytes(self) -> u64 {
        if self == Self::Fp32 { 4 } else { 2 }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Fp16 => "FP16",
            Self::Bf16 => "BF16",
            Self::Fp32 => "FP32",
        }
    }
}

impl Axis {
    /// How much of the input one output element sees.
    pub fn span(&self) -> u64 {
        u64::from(self.filter.saturating_sub(1)) * u64::from(self.dilation) + 1
    }

    /// This axis with `y` derived from `x`; 0 if the filter does not fit.
    pub fn with_x(self, x: u32) -> Self {
        let room = (u64::from(x) + 2 * u64::from(self.pad)).checked_sub(self.span());
        let steps = room.and_then(|room| room.checked_div(self.stride.into()));
        let y = steps.map_or(0, |steps| u32::try_from(steps + 1).unwrap_or(u32::MAX));
        Self { x, y, ..self }
    }

    /// This axis with the smallest `x` that gives `y`; 0 if there is none.
    pub fn with_y(self, y: u32) -> Self {
        let reach =
            (u64::from(y.saturating_sub(1)) * u64::from(self.stride)).saturating_add(self.span());
        let x = u32::try_from(reach.saturating_sub(2 * u64::from(self.pad))).unwrap_or(u32::MAX);
        Self { x, y, ..self }
    }
}

impl Shape {
    /// Refuses what MIOpen would answer with a crash or a division by zero.
    pub fn checked(self) -> Result<Self, String> {
        let mut counts = vec![
            ("batch size", self.batch),
            ("input channel count", self.x_channels),
            ("output channel count", self.y_channels),
            ("group count", self.groups),
        ];
        for axis in &self.axes {
            counts.extend([
                ("filter size", axis.filter),
                ("stride", axis.stride),
                ("dilation", axis.dilation),
                ("input size", axis.x),
                ("output size", axis.y),
                ("padding", axis.pad.max(1)),
            ]);
        }
        if let Some((name, value)) = counts
            .iter()
            .find(|(_, value)| !(1..=LARGEST_NUMBER).contains(value))
        {
            return Err(format!(
                "its {name} is {value}, outside 1 to {LARGEST_NUMBER}"
            ));
        }
        if !self.x_channels.is_multiple_of(self.groups)
            || !self.y_channels.is_multiple_of(self.groups)
        {
            return Err(format!(
                "its channels do not divide into {} groups",
                self.groups
            ));
        }
        Ok(self)
    }

    /// The elements of the im2col matrix, which MIOpen's GEMM solvers need as workspace.
    pub fn column_elements(&self) -> u64 {
        let sides = self.axes.iter().flat_map(|axis| [axis.filter, axis.y]);
        sides.fold(self.x_channels.into(), |product, side| {
            product.saturating_mul(side.into())
        })
    }
}

/// Reads `NCHW`, `NHWC` and their 3-D forms, and tells whether channels come last.
pub fn parse_layout(word: &str) -> Result<bool, String> {
    match word.to_ascii_uppercase().as_str() {
        "NCHW" | "NCDHW" => Ok(false),
        "NHWC" | "NDHWC" => Ok(true),
        _ => Err(format!("the layout {word:?} is not supported")),
    }
}

pub fn parse_number(word: &str) -> Result<u32, String> {
    word.parse().map_err(|_| format!("{word:?} is not a size"))
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |part: fn(&Axis) -> u32, separator| {
            let parts: Vec<_> = self
                .axes
                .iter()
                .map(|axis| part(axis).to_string())
                .collect();
            parts.join(separator)
        };
        let x = format!("{}-{}", self.x_channels, join(|axis| axis.x, "-"));
        let y = format!("{}-{}", self.y_channels, join(|axis| axis.y, "-"));
        let names = if self.axes.len() == 3 {
            ["NCDHW", "NDHWC"]
        } else {
            ["NCHW", "NHWC"]
        };
        let mut layouts = self
            .channels_last
            .map(|last| names[usize::from(last)])
            .to_vec();
        let (from, to, letter) = match self.direction {
            Direction::Forward => (x, y, 'F'),
            Direction::BackwardData => {
                layouts.reverse();
                (y, x, 'B')
            }
        };
        if self.channels_last == [false; 3] {
            layouts.truncate(1);
        }
        write!(
            out,
            "{from}-{}-{to}-{}",
            join(|axis| axis.filter, "x"),
            self.batch
        )?;
        write!(
            out,
            "-{}-{}",
            join(|axis| axis.pad, "x"),
            join(|axis| axis.stride, "x")
        )?;
        write!(
            out,
            "-{}-0-{}",
            join(|axis| axis.dilation, "x"),
            layouts.join("-")
        )?;
        write!(out, "-{}-{letter}", self.dtype.name())?;
        if self.groups != 1 {
            write!(out, "_g{}", self.groups)?;
        }
        Ok(())
    }
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(key: &str) -> Result<Self, String> {
        let key = key.to_ascii_uppercase();
        let fields: Vec<_> = key.split('-').collect();
        let rank = if fields.get(3).is_some_and(|field| field.contains('X')) {
            2
        } else {
            3
        };
        let incomplete = || "the find-db key is incomplete".to_owned();
        let (from, rest) = fields.split_at_checked(rank + 1).ok_or_else(incomplete)?;
        let (filter, rest) = rest.split_first().ok_or_else(incomplete)?;
        let (to, rest) = rest.split_at_checked(rank + 1).ok_or_else(incomplete)?;
        let [
            batch,
            pad,
            stride,
            dilation,
            _bias,
            layouts @ ..,
            dtype,
            ending,
        ] = rest
        else {
            return Err(incomplete());
        };
        let mut channels_last = match layouts {
            [all] => [parse_layout(all)?; 3],
            [from, filter, to] => [
                parse_layout(from)?,
                parse_layout(filter)?,
                parse_layout(to)?,
            ],
            _ => return Err(incomplete()),
        };
        let (letter, groups) = ending.split_once("_G").unwrap_or((ending, "1"));
        let (direction, x, y) = match letter {
            "F" => (Direction::Forward, from, to),
            "B" => {
                channels_last.reverse();
                (Direction::BackwardData, to, from)
            }
            "W" => return Err(WEIGHTS_ONLY.to_owned()),
            _ => return Err(format!("the direction {letter:?} is not supported")),
        };
        let part = |field: &str, index| {
            parse_number(field.splitn(rank, 'X').nth(index).ok_or_else(incomplete)?)
        };
        let axis = |index: usize| {
            Ok(Axis {
                x: parse_number(x[index + 1])?,
                y: parse_number(y[index + 1])?,
                filter: part(filter, index)?,
                pad: part(pad, index)?,
                stride: part(stride, index)?,
                dilation: part(dilation, index)?,
            })
        };
        Self {
            dtype: (Dtype::ALL.into_iter().find(|known| known.name() == *dtype))
                .ok_or_else(|| format!("the type {dtype:?} is not supported"))?,
            direction,
            batch: parse_number(batch)?,
            x_channels: parse_number(x[0])?,
            y_channels: parse_number(y[0])?,
            groups: parse_number(groups)?,
            axes: (0..rank).map(axis).collect::<Result<_, String>>()?,
            channels_last,
        }
        .checked()
    }
}

pub const WEIGHTS_ONLY: &str = "it computes weight gradients, which inference never needs";
