//! `glam`'s matrices and quaternions, as loops apply them to vectors.

use emu_macro::foreign;
use glam::{Mat3, Mat4, Quat, Vec3, Vec4};

/// A matrix whose `$axis` is multiplied by each `$field` of a vector.
macro_rules! matrix {
    ($matrix:ident of $vector:ident, $apply:ident: $first_axis:ident $first:ident $(, $axis:ident $field:ident)*) => {
        #[foreign($matrix::from_cols)]
        struct $matrix {
            $first_axis: $vector,
            $($axis: $vector),*
        }

        #[foreign]
        impl $matrix {
            fn from_cols($first_axis: $vector, $($axis: $vector),*) -> Self {
                __emu_from_fields!($matrix::from_cols($first_axis, $($axis),*))
            }

            fn $apply(&self, vector: $vector) -> $vector {
                self.$first_axis * vector.$first $(+ self.$axis * vector.$field)*
            }
        }

        #[foreign]
        impl Mul<$vector> for $matrix {
            fn mul(self, vector: $vector) -> $vector {
                self.$apply(vector)
            }
        }

        #[foreign]
        impl Mul for $matrix {
            fn mul(self, other: $matrix) -> $matrix {
                $matrix::from_cols(self * other.$first_axis, $(self * other.$axis),*)
            }
        }
    };
}

matrix!(Mat3 of Vec3, mul_vec3: x_axis x, y_axis y, z_axis z);
matrix!(Mat4 of Vec4, mul_vec4: x_axis x, y_axis y, z_axis z, w_axis w);

#[foreign]
impl Mat4 {
    fn transform_vector3(&self, vector: Vec3) -> Vec3 {
        (self.x_axis * vector.x + self.y_axis * vector.y + self.z_axis * vector.z).truncate()
    }

    fn transform_point3(&self, point: Vec3) -> Vec3 {
        self.mul_vec4(point.extend(1.0)).truncate()
    }

    fn project_point3(&self, point: Vec3) -> Vec3 {
        let moved = self.mul_vec4(point.extend(1.0));
        moved.truncate() / moved.w
    }
}

#[foreign(Quat::from_xyzw)]
struct Quat {
    x: f32,
    y: f32,
    z: f32,
    w: f32,
}

#[foreign]
impl Quat {
    fn from_xyzw(x: f32, y: f32, z: f32, w: f32) -> Self {
        __emu_from_fields!(Quat::from_xyzw(x, y, z, w))
    }

    fn from_axis_angle(axis: Vec3, angle: f32) -> Self {
        let (sine, cosine) = (0.5 * angle).sin_cos();
        Quat::from_xyzw(axis.x * sine, axis.y * sine, axis.z * sine, cosine)
    }

    fn conjugate(self) -> Self {
        Quat::from_xyzw(-self.x, -self.y, -self.z, self.w)
    }

    fn normalize(self) -> Self {
        let unit = Vec4::new(self.x, self.y, self.z, self.w).normalize();
        Quat::from_xyzw(unit.x, unit.y, unit.z, unit.w)
    }

    fn mul_vec3(self, vector: Vec3) -> Vec3 {
        let axis = Vec3::new(self.x, self.y, self.z);
        vector * (self.w * self.w - axis.dot(axis))
            + axis * (2.0 * vector.dot(axis))
            + axis.cross(vector) * (2.0 * self.w)
    }
}

#[foreign]
impl Mul<Vec3> for Quat {
    fn mul(self, vector: Vec3) -> Vec3 {
        self.mul_vec3(vector)
    }
}

#[foreign]
impl Mul for Quat {
    fn mul(a: Quat, b: Quat) -> Quat {
        Quat::from_xyzw(
            a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
            a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x,
            a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w,
            a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z,
        )
    }
}
