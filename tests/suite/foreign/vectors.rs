//! The feature `glam`.

use super::assert_close;
use crate::support::*;
use glam::*;

/// Compares every method that vectors of floats share with glam's own.
macro_rules! float_vectors {
    ($($name:ident: $vector:ident of $number:ident;)*) => {$(
        #[device_test]
        fn $name() {
            #[twin]
            #[gpu_use]
            fn run(x: &[$vector]) -> Vec<f32> {
                #[gpu]
                let all: Vec<_> = (1..x.len())
                    .map(|i| {
                        let (a, b, mut c) = (x[i - 1], x[i], $vector::ONE);
                        c += a;
                        c *= 3.0;
                        c -= b;
                        c /= $vector::splat(2.0);
                        let vectors = [
                            c, -a + b * 2.0, 1.0 - a * b, a / 4.0, a.min(b), a.max(b), a.abs(),
                            a.clamp($vector::NEG_ONE, $vector::ONE), a.signum(), a.floor(),
                            a.ceil(), a.trunc(), a.fract(), a.recip(), a.exp(), a.abs().powf(1.5),
                            a.normalize(), (a - a).normalize_or_zero(), a.lerp(b, 0.25),
                            a.reflect(b.normalize()), $vector::from_array(b.to_array()),
                        ];
                        let numbers = [
                            a.dot(b), a.length(), a.distance(b), a.distance_squared(b),
                            a.min_element(), a.max_element(), a.element_sum(),
                            <$number>::from(a.is_finite() && a != b),
                        ];
                        (vectors, numbers)
                    })
                    .collect();
                let flat = all.iter().flat_map(|(v, n)| v.iter().flat_map($vector::to_array).chain(*n));
                flat.map(|number| number as f32).collect()
            }
            let numbers = random(400, 1, |r| (r % 64) as $number / 8.0 - 3.9375);
            let x: Vec<_> = numbers.chunks(4).map($vector::from_slice).collect();
            assert_close(&run(&x), &plain!(run(&x)));
        }
    )*};
}

float_vectors! {
    plane: Vec2 of f32;
    space: Vec3 of f32;
    aligned: Vec3A of f32;
    four: Vec4 of f32;
}

#[derive(Clone, Copy, Debug, GpuType)]
struct Body {
    mass: u8,
    position: Vec3A,
    velocity: Vec4,
}

#[device_test]
fn vectors_in_structs_and_as_totals() {
    #[twin]
    #[gpu_use]
    fn run(mut bodies: Vec<Body>) -> (Vec<Body>, Vec4, IVec3, UVec2) {
        let (mut momentum, mut cells, mut counts) = (Vec4::ZERO, IVec3::X, UVec2::ZERO);
        #[gpu]
        for body in &mut bodies {
            body.position += body.position.cross(Vec3A::Y);
            body.velocity.w = Vec2::new(body.velocity.x, 1.0).perp().perp_dot(Vec2::ONE);
            momentum = momentum + body.velocity * f32::from(body.mass);
            cells += body.velocity.truncate().as_ivec3().abs().truncate().extend(2) * 3;
            counts += UVec2::new(1, body.mass.into());
        }
        (bodies, momentum, cells, counts)
    }
    let numbers = whole_floats(7000, 1);
    let body = |own: &[f32]| Body {
        mass: own[0].abs() as u8,
        position: Vec3A::from_slice(own),
        velocity: Vec4::from_slice(&own[3..]),
    };
    assert_twins!(run(numbers.chunks(7).map(body).collect()));
}

#[device_test]
fn matrices_and_quaternions() {
    #[twin]
    #[gpu_use]
    fn run(x: &[Vec3], affine: Mat4, turn: Quat) -> Vec<f32> {
        let (small, mut lens) = (Mat3::from_quat(turn), affine);
        (lens.z_axis.w, lens.w_axis.w) = (0.5, 9.0);
        #[gpu]
        let all: Vec<_> = x
            .iter()
            .map(|&p| {
                let own = Quat::from_axis_angle(Vec3::Z, p.x);
                [
                    affine.transform_point3(p),
                    affine.transform_vector3(p),
                    lens.project_point3(p),
                    (affine * lens * p.extend(2.0)).truncate(),
                    small * small * p,
                    (turn * own.conjugate()).normalize() * p,
                ]
            })
            .collect();
        all.into_iter().flatten().flat_map(|p| p.to_array()).collect()
    }
    let x: Vec<_> = whole_floats(300, 1).chunks(3).map(Vec3::from_slice).collect();
    let turn = Quat::from_euler(EulerRot::XYZ, 0.3, 0.5, -1.0);
    let affine = Mat4::from_rotation_translation(turn, Vec3::new(1.0, 2.0, 3.0));
    assert_close(&run(&x, affine, turn), &plain!(run(&x, affine, turn)));
}

#[device_test]
fn extreme_elements_pair_up_as_in_scalar_code() {
    #[gpu_use]
    fn run(x: &[glam::Vec4]) -> Vec<(f32, f32)> {
        gpu!(x.iter().map(|v| (v.min_element(), v.max_element())).collect())
    }
    let x = [[1.0, 2.0, f32::NAN, 3.0], [3.0, 2.0, f32::NAN, 1.0]].map(glam::Vec4::from_array);
    assert_eq!(run(&x), [(1.0, 3.0); 2]);
}
