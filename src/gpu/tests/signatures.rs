//! The launchers must match the kernels, which the driver does not check.

use crate::gpu::kernels::{MODULES, Module};

/// What follows the name of each entry point in a module's PTX, up to its body.
fn entries(module: &Module) -> Vec<(&str, &str)> {
    let heads = module.ptx.split(".entry ").skip(1).map(|entry| entry.split('{').next().unwrap());
    heads.map(|head| head.split_once('(').unwrap()).collect()
}

#[test]
fn every_kernel_has_a_launcher_with_its_parameters_and_block_size() {
    for module in MODULES {
        let entries = entries(module);
        assert_eq!(entries.len(), module.kernels.len(), "{}", module.name);
        for ((name, head), kernel) in entries.into_iter().zip(module.kernels) {
            assert_eq!(name, kernel.name);
            let declared: Vec<&str> = head.split(".param .").skip(1).map(|p| &p[..3]).collect();
            let widths = kernel.parameters.iter().map(|p| if p.1 == "u32" { "u32" } else { "u64" });
            assert_eq!(declared, ["u32"].into_iter().chain(widths).collect::<Vec<_>>(), "{name}");
            assert!(head.contains(&format!(".maxntid {}, 1, 1", kernel.threads)), "{name}");
        }
    }
}

/// In PTX all pointers look alike, so only the source can tell that two have changed places.
#[test]
fn launchers_name_and_type_their_parameters_as_the_sources_do() {
    for module in MODULES {
        let path = format!("{}/kernels/{}.cu", env!("CARGO_MANIFEST_DIR"), module.name);
        let source = std::fs::read_to_string(path).unwrap();
        for kernel in module.kernels {
            let (_, rest) = source.split_once(&format!(" {}(", kernel.name)).unwrap();
            let declared = rest.split(')').next().unwrap().split(',').skip(1).map(str::trim);
            let expected = kernel.parameters.iter().map(|(name, ty)| {
                match ty.trim_end_matches('>').split_once('<') {
                    Some(("In", item)) => format!("const {item}* {name}"),
                    Some((_, item)) => format!("{item}* {name}"),
                    None => format!("{ty} {name}"),
                }
            });
            assert_eq!(declared.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }
    }
}
