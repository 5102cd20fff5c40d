mod properties;

use super::*;

const KEY: &str = "48-1-500-1x5-64-1-250-2-0x6-1x2-1x3-0-NCHW-FP16-F_g4";
const FLAGS: &str = "convfp16 -n 2 -c 48 -H 1 -W 500 -k 64 -y 1 -x 5 -p 0 -q 6 -u 1 -v 2 -l 1 -j 3 -m conv -g 4 -F 1 -t 1";

fn logged() -> String {
    format!("MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver {FLAGS}")
}

/// The keys, and the faults with their line numbers.
fn collect(bytes: impl AsRef<[u8]>) -> (Vec<String>, Vec<(usize, String)>) {
    let file = Collector::default().read(bytes.as_ref()).unwrap();
    (
        file.shapes.iter().map(Shape::to_string).collect(),
        file.faults,
    )
}

#[track_caller]
fn assert_holds_the_shape(bytes: impl AsRef<[u8]>) {
    let shown = text::excerpt(&String::from_utf8_lossy(bytes.as_ref()));
    assert_eq!(
        collect(bytes),
        (vec![KEY.to_owned()], Vec::new()),
        "{shown:?}"
    );
}

fn messages(path: &Path) -> String {
    let mut findings = Findings::quiet();
    read(path, &mut findings);
    text::join(
        findings.all.iter().map(|finding| &finding.advice.cause),
        "\n",
    )
}

#[test]
fn a_shape_is_found_in_any_kind_of_log() {
    let frames = [
        "@",
        "\u{feff}@\r\n\r\n",
        "\n \t@ \t\n",
        "\"@\"",
        "@ # the decoder",
        "2026-03-01T10:00:00.123456789Z @\n",
        "\u{1b}[36mserver-1  | \u{1b}[0m@\n",
        "\u{1b}[1;32m@\u{1b}[0m\n",
        r#"{"log":"@\r\n","stream":"stderr","time":"2026-03-01T10:00:00Z"}"#,
        r#"{"message":"loading\n\u001b[32m@\u001b[0m"}"#,
        r#"{"outer":"{\"log\":\"@\\n\"}"}"#,
        r#"{"outer":"{\"log\":\"@\"}"}"#,
        "level=info msg='@' pid=7",
        "Run `@` - or not -",
        "@ --> 3 ms",
        " 10%|█ | 1/10\r 20%|██ | 2/10 [00:01<00:04]@\n",
        "@\n@\r@",
    ];
    for shape in [
        logged(),
        KEY.to_owned(),
        format!("{KEY}=GemmFwdRest:1.5,960,miopenConvolutionFwdAlgoGEMM"),
    ] {
        for frame in frames {
            assert_holds_the_shape(frame.replace('@', &shape));
        }
    }
}

#[test]
fn a_shape_may_be_typed_in_many_ways() {
    let long = "convfp16 --batchsize=2 --IN_CHANNELS 48 --in_h 1 --in_w 500 --out_channels 64 --fil_h 1 --fil_w 5 \
                --pad_w 6 --conv_stride_w 2 -j=3 --group_count 4 -I nchw";
    for line in [
        FLAGS.to_owned(),
        long.to_owned(),
        KEY.to_lowercase(),
        KEY.to_uppercase(),
        logged().replace(' ', "\t"),
        format!("{}{}", "MIOpenDriverconv".repeat(10_000), logged()),
        logged().replace(' ', "\u{a0} "),
        format!("/opt/MIOpenDriver/bin/miopendriver {FLAGS}"),
        format!(r#"& "C:\ROCm\bin\MIOpenDriver.exe" {FLAGS}"#),
        format!("MIOpenDriver {}", FLAGS.replace(" -", " \\\r\n  -")),
    ] {
        assert_holds_the_shape(line);
    }
}

#[test]
fn a_log_that_powershell_wrapped_and_saved_as_utf16_is_read() {
    let line = format!("docker : {}", logged());
    for width in 80..line.len() {
        let text = format!(
            "\u{feff}# {KEY}0\r\n█ 50%\r\n{}\r\n{}\r\n",
            &line[..width],
            &line[width..]
        );
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_holds_the_shape(text.encode_utf16().flat_map(order).collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_shape_is_found_across_the_end_of_a_chunk() {
    for padding in [(256 << 10) - 90, (256 << 10) - 10] {
        assert_holds_the_shape(format!("{}\r{}\n", ".".repeat(padding), logged()));
        assert_holds_the_shape(format!("{}\n{KEY}", ".".repeat(padding)));
    }
}

#[test]
fn ordinary_noise_is_neither_a_shape_nor_a_fault() {
    for line in [
        "saved outputs/2026-03-01-1024x1024.png and 00012-42-20-7-512x768-4x4.png",
        "request 12345678-1234-1234-1234-0x1234567890 at 0x7f3a",
        "convert -resize 50% a.png b.png",
        "Converting --model base",
        "conv1 -> relu",
        "conv -> relu",
        "run MIOpenDriver conv to reproduce this",
        "MIOpenDriver convolution failed - retrying",
        "MIOpen(HIP): Command [LogCmdBNorm] ./bin/MIOpenDriver bnorm -n 1 -c 8 -H 4 -W 4 -m 1 --forw 2",
        "MIOpen(HIP): Warning [IsEnoughWorkspace] Solver <GemmFwdRest>, workspace required: 960, provided ptr: 0 size: 0",
        &format!("  # {}", logged()),
    ] {
        assert_eq!(collect(line), Default::default(), "{line}");
    }
}

#[test]
fn a_shape_that_cannot_be_used_is_skipped_with_its_line_and_cause() {
    let cut = &logged()[..logged().find(" -u").unwrap()];
    for (line, cause) in [
        (cut.to_owned(), "cut short"),
        (format!("{cut}\nINFO: server stopped"), "cut short"),
        (
            FLAGS.replace("fp16", "int8"),
            "\"convint8\" is not supported",
        ),
        (
            FLAGS.replace("-W 500", "-W 1,500"),
            "\"1,500\" is not a size",
        ),
        (FLAGS.replace("-c 48", ""), "--in_channels is missing"),
        (FLAGS.replace("-v 2", "-v 0"), "stride is 0"),
        (FLAGS.replace("-g 4", "-g 5"), "5 groups"),
        (format!("{FLAGS} --spatial_dim 4"), "not 2 or 3"),
        (KEY.replace("FP16", "INT8"), "\"INT8\" is not supported"),
        (KEY.replace("-500-", "-2000000000-"), "outside 1 to"),
        (KEY.replace("1x3", "1x3x1"), "not a size"),
        (KEY.replace("-FP16-F_g4", ""), "incomplete"),
    ] {
        let (keys, faults) = collect(format!("starting\r\n\n{line}\n{KEY}\n"));
        assert_eq!(keys, [KEY], "{line}");
        assert!(
            matches!(&faults[..], [(3, why)] if why.contains(cause)),
            "{line}: {faults:?}"
        );
    }
}

#[test]
fn a_command_names_its_directions() {
    let backward = "64-1-250-1x5-48-1-500-2-0x6-1x2-1x3-0-NCHW-FP16-B_g4";
    let transposed =
        "convfp16 -n 2 -c 64 -H 1 -W 250 -k 48 -y 1 -x 5 -q 6 -v 2 -j 3 -g 4 -m trans -X 1";
    assert_eq!(collect(FLAGS.replace("-F 1", "-F 2")).0, [backward]);
    assert_eq!(collect(FLAGS.replace("-F 1", "-F 0")).0, [KEY, backward]);
    assert_eq!(collect(transposed).0, [backward]);
    assert_eq!(collect(FLAGS.replace("-F 1", "-F 4")), Default::default());
}

#[test]
fn what_is_wrong_with_a_file_is_said_briefly() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    assert!(messages(&path).contains("No such file"));
    assert!(messages(folder.path()).contains("not a regular file"));
    let faults = text::join((0..100).map(|number| format!("conv -n {number}")), "\n");
    std::fs::write(&path, format!("{faults}\n{}", KEY.replace("-F_", "-W_"))).unwrap();
    let said = messages(&path);
    assert_eq!(said.lines().count(), MAX_REPORTED + 3, "{said}");
    assert!(
        ["skipped 95 more", "weight gradients", "holds no shape"]
            .iter()
            .all(|part| said.contains(part)),
        "{said}"
    );
    std::fs::File::create(&path)
        .unwrap()
        .set_len(MAX_BYTES + 1)
        .unwrap();
    assert!(messages(&path).contains("larger than 1 GiB"));
}

#[test]
fn a_shape_counts_once_whatever_follows_it() {
    assert_holds_the_shape(text::join(
        (0..9).map(|time| format!("{} at {time}", logged())),
        "\n",
    ));
}

#[test]
fn too_many_different_shapes_are_refused() {
    let key = |length| format!("1-1-{length}-1x1-1-1-{length}-1-0x0-1x1-1x1-0-NCHW-FP32-F");
    let shapes = vec![KEY.parse().unwrap(); MAX_SHAPES - 2];
    let nearly_full = || Collector {
        shapes: shapes.clone(),
        ..Collector::default()
    };
    assert!(
        nearly_full()
            .read(text::join([1, 2, 1].map(key), "\n").as_bytes())
            .is_ok()
    );
    let error = nearly_full()
        .read(text::join([1, 2, 3].map(key), "\n").as_bytes())
        .err()
        .unwrap();
    assert!(
        error
            .to_string()
            .contains("more than 200000 different shapes")
    );
}
