//! The launchers must match the kernels, which the driver does not check.

use crate::gpu::View;
use crate::gpu::kernels::{MODULES, Module, Operand};

/// What follows the name of each entry point in a module's PTX, up to its body.
fn entries(module: &Module) -> Vec<(&str, &str)> {
    let heads = module.ptx.split(".entry ").skip(1).map(|entry| entry.split('{').next().unwrap());
    heads.map(|head| head.split_once('(').unwrap()).collect()
}

/// The bytes of `u32 name` or of `align 8 .b8 name[24]`.
fn declared_size(parameter: &str) -> usize {
    match parameter.split(['[', ']']).nth(1) {
        Some(bytes) => bytes.parse().unwrap(),
        None => parameter[1..3].parse::<usize>().unwrap() / 8,
    }
}

fn size_of_parameter(ty: &str) -> usize {
    match ty {
        "u32" => 4,
        "View" => size_of::<View>(),
        "Operand" => size_of::<Operand>(),
        _ => 8,
    }
}

#[test]
fn every_kernel_has_a_launcher_with_its_parameters_and_block_size() {
    for module in MODULES {
        let entries = entries(module);
        assert_eq!(entries.len(), module.kernels.len(), "{}", module.name);
        for ((name, head), kernel) in entries.into_iter().zip(module.kernels) {
            assert_eq!(name, kernel.name);
            let declared: Vec<_> = head.split(".param .").skip(1).map(declared_size).collect();
            let types = ["u32"].into_iter().chain(kernel.parameters.iter().map(|p| p.1));
            assert_eq!(declared, types.map(size_of_parameter).collect::<Vec<_>>(), "{name}");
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
