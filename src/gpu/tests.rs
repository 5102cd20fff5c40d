//! What must hold for any host, image, mask and override.

use super::masks::Reader;
use super::plan::plan;
use super::support::Support;
use super::topology::{Gpu, Topology};
use super::{masks, overrides};
use crate::base::findings::{Code, Findings};
use crate::base::gfx::Gfx;
use crate::environment::Environment;
use crate::environment::OVERRIDE;
use crate::settings::OverrideMode;
use nix::errno::Errno;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use proptest::{collection, option};

const CHIPS: [u64; 18] = [
    80003, 90006, 90010, 90012, 90402, 100100, 100102, 100300, 100301, 100306, 110000, 110001,
    110002, 110003, 110500, 110501, 120000, 120001,
];
const READERS: [Reader; 4] = [
    Reader::Tolerant,
    Reader::RewritesRocr,
    Reader::RefusesRocr,
    Reader::NeedsHip,
];
const MASK: &str = "((-1|[0-4]|0[0-9]|0x1|GPU-0{15}[0-4]|GPU-0| 1|all|),){0,3}[0-4]?";

#[derive(Debug)]
struct Kernels {
    targets: Option<Vec<Gfx>>,
    per_node: bool,
    reader: Reader,
}

impl Support for Kernels {
    fn has(&self, gfx: Gfx) -> Option<bool> {
        Some(self.targets.as_ref()?.contains(&gfx))
    }

    fn takes_overrides_per_node(&self) -> bool {
        self.per_node
    }

    fn is_complete(&self) -> bool {
        true
    }

    fn mask_reader(&self) -> Reader {
        self.reader
    }
}

fn chips() -> Vec<Gfx> {
    CHIPS.into_iter().filter_map(Gfx::from_kfd).collect()
}

fn node(number: u32, chip: Option<u64>) -> (u32, Option<String>) {
    let gpu = |chip| {
        format!(
            "simd_count 8\ngfx_target_version {chip}\ndrm_render_minor {}\nunique_id {number}",
            128 + number
        )
    };
    (
        number,
        Some(chip.map_or("cpu_cores_count 8\nsimd_count 0".into(), gpu)),
    )
}

fn host() -> impl Strategy<Value = Vec<Gpu>> {
    collection::vec(select(&CHIPS), 1..5).prop_map(|chips| {
        let nodes = [None]
            .into_iter()
            .chain(chips.into_iter().map(Some))
            .zip(0..);
        Topology::from_nodes(nodes.map(|(chip, number)| node(number, chip)), |_| Ok(())).gpus
    })
}

fn image() -> impl Strategy<Value = Kernels> {
    (
        option::weighted(0.9, subsequence(chips(), 1..12)),
        any::<bool>(),
        select(&READERS),
    )
        .prop_map(|(targets, per_node, reader)| Kernels {
            targets,
            per_node,
            reader,
        })
}

fn users_variables() -> impl Strategy<Value = Vec<(String, String)>> {
    let mask = (select(&masks::ALL).prop_map(String::from), MASK);
    let name = select(&["", "", "_0", "_1", "_2"]).prop_map(|node| format!("{OVERRIDE}{node}"));
    let version =
        prop_oneof![9 => select(chips()).prop_map(Gfx::version), 1 => Just("0.0.0".to_owned())];
    collection::vec(prop_oneof![mask, (name, version)], 0..3)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_target_has_one_meaning_in_every_spelling(major in 6..64u64, minor in 0..16u64, step in 0..16u64) {
        let gfx = Gfx::from_kfd(major * 10_000 + minor * 100 + step).unwrap();
        prop_assert_eq!(gfx.version(), format!("{major}.{minor}.{step}"));
        for spelling in [gfx.version(), gfx.to_string(), gfx.to_string().to_uppercase()] {
            prop_assert_eq!(Gfx::from_override(&spelling), Some(gfx));
        }
        prop_assert!(gfx.safe_override().is_none_or(|target| target != gfx && target.major == gfx.major));
    }

    #[test]
    fn any_accepted_override_becomes_one_that_rocr_reads(text in "(gfx)?[0-9a-f.+é]{0,8}|[0-9]{1,3}([.][0-9]{1,3}){1,3}") {
        if let Some(gfx) = Gfx::from_override(&text) {
            let numbers = |text: &str| text.split('.').map(|part| part.parse().unwrap()).collect::<Vec<u32>>();
            let written = numbers(&gfx.version());
            prop_assert!(written[0] <= 63, "ROCr would lose every GPU");
            if text.contains('.') {
                let mut given = numbers(&text);
                prop_assert!(given.len() <= 3, "a number was dropped");
                given.resize(3, 0);
                prop_assert_eq!(written, given);
            } else {
                let (major, minor, step) = (written[0], written[1], written[2]);
                let digits = text["gfx".len()..].trim_start_matches('0');
                prop_assert_eq!(format!("{major}{minor:x}{step:x}"), digits);
            }
        }
    }

    #[test]
    fn masks_select_only_real_gpus_and_each_once(gpus in host(), rocr in MASK, hip in prop_oneof![MASK, ".*"]) {
        let mut environment = Environment::default();
        environment.set(masks::ROCR, rocr, "the user");
        let offered = masks::visible(&environment, &gpus);
        environment.set(masks::HIP, hip, "the user");
        let seen = masks::visible(&environment, &gpus);
        prop_assert!(offered.iter().all(|&index| index < gpus.len()));
        prop_assert!(seen.iter().enumerate().all(|(at, index)| offered.contains(index) && !seen[..at].contains(index)));
    }

    #[test]
    fn suiting_a_reader_keeps_the_users_choice(gpus in host(), variables in users_variables(), reader in select(&READERS)) {
        let mut environment = Environment::default();
        variables.iter().for_each(|(name, value)| environment.set(name, value, "the user"));
        let (chosen, had_masks) = (masks::visible(&environment, &gpus), !masks::given(&environment).is_empty());
        masks::suit(&mut environment, &gpus, reader);
        prop_assert_eq!(masks::visible(&environment, &gpus), chosen);
        prop_assert!(reader != Reader::RefusesRocr || environment.get(masks::ROCR).is_none());
        if matches!(reader, Reader::RefusesRocr | Reader::NeedsHip) {
            prop_assert_eq!(environment.get(masks::HIP).is_some(), had_masks);
        }
    }

    #[test]
    fn damaged_properties_never_make_a_gpu_without_simds(
        lines in collection::vec("(simd_count|simd_per_cu|gfx_target_version|device_id|.{0,3}) ?[0-9]{0,21}", 0..6),
    ) {
        let topology = Topology::from_nodes([(0, Some(lines.join("\n")))].into_iter(), |_| Ok(()));
        prop_assert!(topology.gpus.is_empty() || lines.iter().any(|line| line.starts_with("simd_count ")));
    }

    #[test]
    fn gpus_out_of_reach_leave_no_gap_in_the_numbers(
        nodes in collection::vec((option::of(select(&CHIPS)), select(&[Ok(()), Err(Errno::ENOENT), Err(Errno::EPERM)])), 0..12),
    ) {
        let listed = nodes.iter().zip(0..).map(|((chip, _), number)| node(number, *chip));
        let access = |path: &str| nodes[path["/dev/dri/renderD".len()..].parse::<usize>().unwrap() - 128].1;
        let counted = nodes.iter().zip(0..).filter(|((chip, access), _)| chip.is_none() || access.is_ok());
        let expected: Vec<_> = counted.enumerate().filter_map(|(at, ((chip, _), number))| chip.map(|_| (number, at))).collect();
        let found: Vec<_> = Topology::from_nodes(listed, access).gpus.iter().map(|gpu| (gpu.node, gpu.position)).collect();
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn left_to_itself_the_plan_keeps_every_usable_card_and_puts_it_first(gpus in host(), targets in subsequence(chips(), 1..12)) {
        let is_usable = |gpu: &Gpu| [gpu.gfx, gpu.gfx.unwrap().safe_override()].into_iter().flatten().any(|gfx| targets.contains(&gfx));
        let mut expected: Vec<_> = gpus.iter().collect();
        if gpus.iter().any(|gpu| is_usable(gpu) && !gpu.integrated) {
            expected.retain(|gpu| is_usable(gpu) && (!gpu.integrated || gpu.name() == "gfx1151"));
        }
        if gpus.iter().any(is_usable) {
            expected.sort_by_key(|gpu| (!is_usable(gpu), gpu.integrated));
        }
        let expected: Vec<_> = expected.iter().map(|gpu| gpu.node).collect();

        let image = Kernels { targets: Some(targets.clone()), per_node: true, reader: Reader::Tolerant };
        let mut environment = Environment::default();
        let plan = plan(&gpus, &image, OverrideMode::Auto, &mut environment, &mut Findings::quiet());
        prop_assert_eq!(plan.visible.iter().map(|choice| choice.gpu.node).collect::<Vec<_>>(), &expected[..]);
        let is_as_listed = gpus.iter().map(|gpu| gpu.node).eq(expected);
        prop_assert_eq!(masks::given(&environment).is_empty(), is_as_listed);
    }

    #[test]
    fn the_plan_is_safe_and_is_what_the_server_gets(
        gpus in host(), image in image(), variables in users_variables(),
        mode in select(&[OverrideMode::Auto, OverrideMode::Off, OverrideMode::Trust]),
    ) {
        let mut given = Environment::default();
        variables.iter().for_each(|(name, value)| given.set(name, value, "the user"));
        let (mut after, mut findings) = (given.clone(), Findings::quiet());
        let plan = plan(&gpus, &image, mode, &mut after, &mut findings);

        let seen: Vec<_> = masks::visible(&after, &gpus).iter().map(|&index| gpus[index].node).collect();
        prop_assert_eq!(&seen, &plan.visible.iter().map(|choice| choice.gpu.node).collect::<Vec<_>>());
        if masks::given(&given).is_empty() {
            prop_assert!(!seen.is_empty(), "the plan hid every GPU");
            prop_assert_eq!(after.get(masks::CUDA), None);
            prop_assert!(image.reader != Reader::RefusesRocr || after.get(masks::ROCR).is_none());
            prop_assert!(image.reader != Reader::RewritesRocr || after.get(masks::HIP).is_none());
        } else {
            prop_assert_eq!(masks::given(&after), masks::given(&given));
        }
        let is_warned = findings.all.iter().any(|finding| finding.code == Code::OverrideMisfit) && !plan.may_select;
        for choice in &plan.visible {
            let chip = choice.gpu.gfx.unwrap();
            let runs_as = overrides::applying(&after, choice.gpu).map_or(chip, |(_, target)| target);
            prop_assert_eq!(Some(runs_as), choice.runs_as);
            if choice.users_override.is_some() {
                prop_assert!(runs_as.major == chip.major || mode == OverrideMode::Trust || is_warned);
            } else if runs_as != chip {
                prop_assert_eq!(Some(runs_as), chip.safe_override());
                prop_assert_eq!((image.has(chip), image.has(runs_as)), (Some(false), Some(true)));
                prop_assert_ne!(mode, OverrideMode::Off);
            }
        }
    }
}
