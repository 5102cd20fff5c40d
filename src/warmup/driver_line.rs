//! Reads a `MIOpenDriver conv…` command, as MIOpen logs it or as people write it.

use crate::probe::shape::{
    Axis, Direction, Dtype, Shape, WEIGHTS_ONLY, parse_layout, parse_number,
};

/// Short and long names.
const FLAGS: [(&str, &str); 29] = [
    ("n", "batchsize"),
    ("c", "in_channels"),
    ("k", "out_channels"),
    ("g", "group_count"),
    ("m", "mode"),
    ("F", "forw"),
    ("z", "pad_mode"),
    ("_", "spatial_dim"),
    ("!", "in_d"),
    ("H", "in_h"),
    ("W", "in_w"),
    ("@", "fil_d"),
    ("y", "fil_h"),
    ("x", "fil_w"),
    ("$", "pad_d"),
    ("p", "pad_h"),
    ("q", "pad_w"),
    ("#", "conv_stride_d"),
    ("u", "conv_stride_h"),
    ("v", "conv_stride_w"),
    ("^", "dilation_d"),
    ("l", "dilation_h"),
    ("j", "dilation_w"),
    ("%", "trans_output_pad_d"),
    ("Y", "trans_output_pad_h"),
    ("X", "trans_output_pad_w"),
    ("I", "in_layout"),
    ("f", "fil_layout"),
    ("O", "out_layout"),
];

struct Flags<'line>(Vec<(&'line str, &'line str)>);

impl<'line> Flags<'line> {
    fn parse(mut words: impl Iterator<Item = &'line str>) -> Result<Self, String> {
        let mut pairs = Vec::with_capacity(32);
        // The log may go on after the command.
        while let Some(flag) = words.next().filter(|word| is_flag(word)) {
            let pair = flag.split_once('=').or_else(|| Some((flag, words.next()?)));
            let (name, value) = pair.ok_or_else(|| format!("{flag:?} has no value"))?;
            let name = name.trim_start_matches('-');
            pairs.push((
                FLAGS
                    .iter()
                    .find(|(short, _)| *short == name)
                    .map_or(name, |(_, long)| long),
                value,
            ));
        }
        Ok(Self(pairs))
    }

    fn word(&self, name: &str) -> Option<&'line str> {
        self.0
            .iter()
            .rfind(|pair| pair.0.eq_ignore_ascii_case(name))
            .map(|pair| pair.1)
    }

    fn number(&self, name: &str, default: Option<u32>) -> Result<u32, String> {
        self.word(name)
            .map(parse_number)
            .or(default.map(Ok))
            .unwrap_or_else(|| Err(format!("--{name} is missing")))
    }

    fn axis(&self, letter: char, transposed: bool) -> Result<Axis, String> {
        let number = |name: &str, default| self.number(&format!("{name}_{letter}"), default);
        let (filter, pad) = (number("fil", None)?, number("pad", Some(0))?);
        let axis = Axis {
            x: 0,
            y: 0,
            filter,
            pad,
            stride: number("conv_stride", Some(1))?,
            dilation: number("dilation", Some(1))?,
        };
        let size = number("in", None)?;
        if !transposed {
            return Ok(axis.with_x(size));
        }
        let axis = axis.with_y(size);
        Ok(Axis {
            x: axis.x.saturating_add(number("trans_output_pad", Some(0))?),
            ..axis
        })
    }
}

/// Not a dash or an arrow in prose.
pub fn is_flag(word: &str) -> bool {
    let name = word
        .strip_prefix("--")
        .or(word.strip_prefix('-'))
        .unwrap_or_default();
    name.starts_with(|first: char| first.is_ascii_alphabetic() || "_!@$#^%".contains(first))
}

/// Takes what follows the program's name. One command can name both directions.
pub fn parse(command: &str) -> Result<Vec<Shape>, String> {
    let mut words = command.split_whitespace();
    let dtype = match words
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase()
        .as_str()
    {
        "conv" => Dtype::Fp32,
        "convfp16" => Dtype::Fp16,
        "convbfp16" => Dtype::Bf16,
        other => return Err(format!("the type of {other:?} is not supported")),
    };
    let flags = Flags::parse(words)?;
    let transposed = match flags
        .word("mode")
        .unwrap_or("conv")
        .to_ascii_lowercase()
        .as_str()
    {
        "conv" => false,
        "trans" => true,
        other => return Err(format!("the mode {other:?} is not supported")),
    };
    if let Some(mode) = flags
        .word("pad_mode")
        .filter(|mode| !mode.eq_ignore_ascii_case("default"))
    {
        return Err(format!("the padding mode {mode:?} is not supported"));
    }
    let letters = match flags.number("spatial_dim", Some(2))? {
        2 => "hw",
        3 => "dhw",
        other => return Err(format!("--spatial_dim is {other}, not 2 or 3")),
    };
    let layout = |name| flags.word(name).map_or(Ok(false), parse_layout);
    let mut channels = [
        flags.number("in_channels", None)?,
        flags.number("out_channels", None)?,
    ];
    let mut channels_last = [
        layout("in_layout")?,
        layout("fil_layout")?,
        layout("out_layout")?,
    ];
    let mut directions = [Direction::Forward, Direction::BackwardData];
    if transposed {
        channels.reverse();
        channels_last.reverse();
        directions.reverse();
    }
    let shape = Shape {
        dtype,
        direction: Direction::Forward,
        batch: flags.number("batchsize", None)?,
        x_channels: channels[0],
        y_channels: channels[1],
        groups: flags.number("group_count", Some(1))?,
        axes: letters
            .chars()
            .map(|letter| flags.axis(letter, transposed))
            .collect::<Result<_, _>>()?,
        channels_last,
    }
    .checked()?;
    // One bit for each direction, and 0 for all.
    let wanted = flags.number("forw", Some(1))?;
    let chosen = directions
        .into_iter()
        .zip([1, 2])
        .filter(|(_, bit)| wanted == 0 || wanted & bit != 0);
    let shapes: Vec<_> = chosen
        .map(|(direction, _)| Shape {
            direction,
            ..shape.clone()
        })
        .collect();
    if shapes.is_empty() {
        Err(WEIGHTS_ONLY.to_owned())
    } else {
        Ok(shapes)
    }
}
