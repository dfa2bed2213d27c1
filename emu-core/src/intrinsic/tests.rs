use super::*;
use crate::ir::FloatMode;
use crate::ir::Scalar::*;
use naga::valid::{Capabilities, ValidationFlags, Validator};
use std::collections::BTreeSet;

const FULL: NativeTypes = NativeTypes::ALL;
const UNFUSED: NativeTypes = NativeTypes { fused_fma: false, ..FULL };
const LOOSE: NativeTypes = NativeTypes { strict_floats: false, ..FULL };
const BARE: NativeTypes = NativeTypes::NONE;

fn every_op() -> Vec<Op> {
    use Op::*;
    let mut ops = vec![Add, Sub, Mul, Div, Rem, Neg, Not, And, Or, Xor, Shl, Shr, Min, Max];
    ops.extend([Eq, Ne, Lt, Le, Gt, Ge, Select, Word(0), Word(1)]);
    ops.extend(Scalar::ALL.into_iter().flat_map(|ty| [Cast(ty), FromWords(ty)]));
    ops.extend(super::Method::all().map(Method));
    ops
}

/// Every list of operands that `op` takes, with the result's type.
fn signatures(op: Op) -> Vec<(Vec<Scalar>, Scalar)> {
    let pairs = Scalar::ALL.into_iter().flat_map(|a| Scalar::ALL.map(|b| (a, b)));
    let lists: BTreeSet<_> =
        pairs.flat_map(|(a, b)| [vec![a], vec![a, b], vec![a, b, b]]).collect();
    lists.into_iter().filter_map(|list| result_type(op, &list).map(|ty| (list, ty))).collect()
}

/// Validates `body` as an entry point's, and writes it as SPIR-V, where naga has panics of its own.
fn compile(prelude: Prelude, native: NativeTypes, body: &str) {
    let source = format!(
        "{}fn opaque_zero() -> u32 {{ return 0u; }}\n\
         @compute @workgroup_size(1) fn main() {{\n{body}}}",
        prelude.finish().unwrap()
    );
    let module = naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let mut capabilities = Capabilities::empty();
    capabilities.set(Capabilities::SHADER_INT64, native.int64);
    capabilities.set(Capabilities::FLOAT64, native.float64);
    let info = Validator::new(ValidationFlags::all(), capabilities)
        .validate(&module)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    naga::back::spv::write_vec(&module, &info, &Default::default(), None).unwrap();
}

#[test]
fn every_operation_compiles_with_its_signature() {
    for native in [FULL, UNFUSED, LOOSE, BARE] {
        let mut prelude = Prelude::new(native);
        let mut calls = BTreeSet::new();
        for op in every_op() {
            for (operands, result) in signatures(op) {
                if !native.float64 && (result == F64 || operands.contains(&F64)) {
                    continue;
                }
                let zeros: Vec<_> = operands.iter().map(|&ty| prelude.literal(ty, 0)).collect();
                let (result, zeros) = (prelude.type_name(result), zeros.join(", "));
                for mode in [FloatMode::Faithful, FloatMode::Fast] {
                    let function = prelude.function(op, &operands, mode);
                    calls.insert(format!("{{ let x: {result} = {function}({zeros}); }}\n"));
                }
            }
        }
        compile(prelude, native, &calls.into_iter().collect::<String>());
    }
}

#[test]
fn extreme_literals_compile() {
    for native in [FULL, BARE] {
        let mut prelude = Prelude::new(native);
        let mut body = String::new();
        for ty in Scalar::ALL.into_iter().filter(|&ty| native.float64 || ty != F64) {
            let ones = u64::MAX >> (64 - ty.bits());
            let floats = [0x7c00, 0x7bff, 0x7f80_0000, 0x7f7f_ffff, f64::MAX.to_bits()];
            for bits in [0, 1, ones, ones / 2, ones / 2 + 1].into_iter().chain(floats) {
                let (name, value) = (prelude.type_name(ty), prelude.literal(ty, bits & ones));
                body += &format!("{{ let x: {name} = {value}; }}\n");
            }
        }
        compile(prelude, native, &body);
    }
}

#[test]
fn a_failure_is_tested_on_the_operands_of_its_operation() {
    for op in every_op() {
        for (operands, _) in signatures(op) {
            for failure in failures(op, operands[0]) {
                assert_eq!(result_type(failure.test, &operands), Some(Bool), "{op:?} {operands:?}");
            }
        }
    }
}

#[test]
fn failures_depend_on_the_type() {
    let messages = |ty| failures(Op::Div, ty).iter().map(|f| f.message).collect::<Vec<_>>();
    assert_eq!(messages(I8), ["attempt to divide by zero", "attempt to divide with overflow"]);
    assert_eq!(messages(Usize), ["attempt to divide by zero"]);
    assert!(messages(F32).is_empty());
}

#[test]
fn every_row_is_found_by_its_name() {
    for method in Method::all() {
        assert_eq!(Method::named(method.name(), method.operands()), Some(method));
    }
    assert!(Method::of_std().all(|method| !method.name().ends_with("_overflows")));
}

#[test]
fn only_what_is_used_is_included() {
    let mut prelude = Prelude::new(FULL);
    assert_eq!(prelude.function(Op::Add, &[F32, F32], FloatMode::Faithful), "add_f32");
    assert_eq!(prelude.finish().unwrap(), "fn add_f32(a: f32, b: f32) -> f32 { return a + b; }\n");
}

#[test]
fn f64_is_missing_without_either_64_bit_type() {
    for native in [NativeTypes { int64: false, ..FULL }, NativeTypes { float64: false, ..FULL }] {
        let mut prelude = Prelude::new(native);
        prelude.function(Op::Cast(F64), &[U64], FloatMode::Faithful);
        prelude.literal(F64, f64::NAN.to_bits());
        assert_eq!(prelude.finish(), Err(MissingType(F64)));
    }
}
