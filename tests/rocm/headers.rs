//! The probe's declarations against ROCm's own headers. The checks are generated from its source.

use crate::common::{Finish, Outcome, in_checkout};
use crate::sim::Sim;
use std::fs;

const INCLUDES: &str = "#define __HIP_PLATFORM_AMD__
#include <stddef.h>
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>
typedef struct miopenTensorArgument_t miopenTensorArgument_t;
#include <miopen/miopen.h>
";

/// What the headers call the probe's constants and fields. The values come from the source.
const C_NAMES: [(&str, &str); 14] = [
    ("INVALID_VALUE", "hipErrorInvalidValue"),
    ("INVALID_IMAGE", "hipErrorInvalidImage"),
    ("NO_BINARY_FOR_GPU", "hipErrorNoBinaryForGpu"),
    ("OUT_OF_MEMORY", "hipErrorOutOfMemory"),
    ("HOST_TO_DEVICE", "hipMemcpyHostToDevice"),
    ("DEVICE_TO_HOST", "hipMemcpyDeviceToHost"),
    ("NO_TRANSPOSE", "rocblas_operation_none"),
    ("MEMORY_ERROR", "rocblas_status_memory_error"),
    ("CONVOLUTION_MODE", "miopenConvolution"),
    ("ALLOC_FAILED", "miopenStatusAllocFailed"),
    ("Dtype::Fp16", "miopenHalf"),
    ("Dtype::Fp32", "miopenFloat"),
    ("Dtype::Bf16", "miopenBFloat16"),
    ("algorithm", "fwd_algo"),
];

fn c_name(rust: &str) -> &str {
    C_NAMES
        .iter()
        .find(|names| names.0 == rust)
        .map_or(rust, |names| names.1)
}

fn probe_source() -> String {
    let files = fs::read_dir(in_checkout("src/probe/program"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.is_file())
        .map(|path| fs::read_to_string(path).unwrap())
        .filter(|source| source.contains("\nbindings!("))
        .collect()
}

fn between<'text>(text: &'text str, open: &str, close: &str) -> &'text str {
    text.split_once(open)
        .and_then(|(_, rest)| rest.split_once(close))
        .expect(open)
        .0
}

/// `name: type, ...`
fn typed_names(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split(',')
        .filter_map(|pair| pair.split_once(':'))
        .map(|(name, kind)| (name.trim(), kind.trim()))
}

/// A C condition: values of the C type `c` are passed and stored as those of the Rust type.
fn is_like(c: &str, rust: &str) -> String {
    let is = |kind| format!("__builtin_types_compatible_p({c}, {kind})");
    let is_pointer = format!("__builtin_classify_type({c}) == __builtin_classify_type(void *)");
    match rust.strip_prefix("*mut ").or(rust.strip_prefix("*const ")) {
        Some("c_void") => is_pointer,
        Some(target) => is_like(&format!("typeof_unqual(*({c})0)"), target),
        None => match rust {
            "Pointer" => is_pointer,
            "c_int" => {
                format!(
                    "({} || (__builtin_classify_type({c}) == __builtin_classify_type(hipError_t) && sizeof({c}) == 4))",
                    is("int")
                )
            }
            "c_uint" => is("unsigned"),
            "usize" => is("size_t"),
            "f32" => is("float"),
            "bool" => is("bool"),
            name => is(name),
        },
    }
}

fn function_checks(source: &str, prototypes: &str) -> Vec<String> {
    let blocks = source
        .split("\nbindings!(")
        .skip(1)
        .map(|rest| between(rest, "{", "});"));
    let mut checks = Vec::new();
    for function in blocks.flat_map(|block| block.split("fn ").skip(1)) {
        let (name, arguments) = function.split_once('(').unwrap();
        let rust: Vec<_> = typed_names(arguments.split_once(')').unwrap().0)
            .map(|(_, kind)| kind)
            .collect();
        let prototype = prototypes
            .lines()
            .find(|line| line.contains(&format!(" {name} (")))
            .expect(name);
        let c: Vec<_> = between(prototype, " (", ");")
            .split(", ")
            .filter(|kind| *kind != "void")
            .collect();
        let result = between(prototype, "extern ", " ");
        let types = c
            .iter()
            .zip(&rust)
            .chain([(&result, &"c_int")])
            .map(|(c, rust)| is_like(c, rust));
        let conditions = types.chain([format!("{} == {}", c.len(), rust.len())]);
        checks.extend(
            conditions.map(|condition| format!("static_assert({condition}, \"wrong {name}\");")),
        );
    }
    checks
}

/// Each `#[repr(C)]` struct has its C name in the comment above it.
fn struct_checks(source: &str) -> Vec<String> {
    let mut checks = Vec::new();
    for (at, _) in source.match_indices("#[repr(C)]") {
        let (c, name) = (
            source[..at].rsplit('`').nth(1).unwrap(),
            between(&source[at..], "struct ", " "),
        );
        let fields: Vec<_> = typed_names(between(&source[at..], "{", "}")).collect();
        let twin: String = fields
            .iter()
            .map(|(field, kind)| format!("{kind} {field}; "))
            .collect();
        checks.push(format!(
            "typedef {c} {name}; typedef int c_int; typedef float f32; typedef size_t usize;"
        ));
        checks.push(format!("struct {name} {{ {twin} }};"));
        checks.push(format!(
            "static_assert(sizeof(struct {name}) == sizeof({c}), \"wrong {name}\");"
        ));
        for (field, kind) in fields {
            let is_in_place = format!(
                "offsetof(struct {name}, {field}) == offsetof({c}, {})",
                c_name(field)
            );
            let is_alike = is_like(&format!("typeof((({c} *)0)->{})", c_name(field)), kind);
            checks.push(format!(
                "static_assert({is_in_place} && {is_alike}, \"wrong {name}\");"
            ));
        }
    }
    checks
}

/// `const NAME: c_int = 2;`, `98 => "hipError...",` and `Dtype::Fp16 => 0,`.
fn constant_checks(source: &str) -> Vec<String> {
    let pairs = source
        .lines()
        .map(|line| line.trim().trim_end_matches([',', ';']))
        .filter_map(|line| {
            line.strip_prefix("const ")
                .and_then(|rest| rest.split_once(": c_int = "))
                .or_else(|| {
                    let (left, right) = line.split_once(" => ")?;
                    let is_name = right.starts_with("\"hip") || right.starts_with("\"miopen");
                    (is_name || right.parse::<i32>().is_ok())
                        .then(|| (left, right.trim_matches('"')))
                })
        });
    let check = |(left, right)| {
        format!(
            "static_assert({} == {}, \"wrong {left}\");",
            c_name(left),
            c_name(right)
        )
    };
    pairs.map(check).collect()
}

fn compile_checks(source: &str) -> Outcome {
    let sim = Sim::new();
    let compile = |text: &str| {
        fs::write(sim.path("check.c"), format!("{INCLUDES}{text}")).unwrap();
        sim.command(&[
            "sh",
            "-c",
            "cd /app/data && gcc -std=gnu23 -fsyntax-only -aux-info prototypes check.c",
        ])
        .finish()
    };
    compile("").exited(0);
    let prototypes = fs::read_to_string(sim.path("prototypes")).unwrap();
    compile(
        &[
            struct_checks(source),
            function_checks(source, &prototypes),
            constant_checks(source),
        ]
        .concat()
        .join("\n"),
    )
}

#[test]
fn every_binding_struct_and_constant_matches_the_headers() {
    compile_checks(&probe_source()).exited(0);
}

#[test]
fn each_kind_of_mistake_would_be_caught() {
    let mistakes = [
        (
            "fn hipSetDevice(device: c_int)",
            "fn hipSetDevice()",
            "hipSetDevice",
        ),
        (
            "address: *mut Pointer, bytes: usize",
            "address: *mut Pointer, bytes: c_int",
            "hipMalloc",
        ),
        (
            "count: *mut c_int",
            "count: *mut usize",
            "hipGetDeviceCount",
        ),
        ("alpha: *const f32", "alpha: f32", "rocblas_sgemm"),
        (
            "exhaustive: bool",
            "exhaustive: c_int",
            "miopenFindConvolutionForwardAlgorithm",
        ),
        ("memory: usize", "memory: c_int", "Performance"),
        (
            "NO_TRANSPOSE: c_int = 111",
            "NO_TRANSPOSE: c_int = 112",
            "NO_TRANSPOSE",
        ),
        ("209 => ", "208 => ", "208"),
        ("Dtype::Bf16 => 5", "Dtype::Bf16 => 4", "Dtype::Bf16"),
    ];
    let outcome = compile_checks(
        &mistakes
            .iter()
            .fold(probe_source(), |text, (from, to, _)| text.replace(from, to)),
    );
    for (_, _, name) in mistakes {
        outcome
            .exited(1)
            .logged(&format!("static assertion failed: \"wrong {name}\""));
    }
}
