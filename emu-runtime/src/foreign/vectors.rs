//! `glam`'s vectors. Each formula is that of glam's code for machines without SIMD.

use emu_macro::foreign;
use glam::{DVec2, DVec3, IVec2, IVec3, UVec2, UVec3, Vec2, Vec3, Vec3A, Vec4};

/// What every vector has. `$first` and `$rest` are its fields.
macro_rules! vector {
    ($vector:ident of $number:ident: $first:ident $($rest:ident)*) => {
        vector!(@with_all $vector, $number, $first [$($rest)*] [$first $($rest)*]);
    };
    (@with_all $vector:ident, $number:ident, $first:ident [$($rest:ident)*] [$($field:ident)*]) => {
        #[foreign($vector::new)]
        struct $vector {
            $($field: $number),*
        }

        #[foreign]
        impl $vector {
            fn new($($field: $number),*) -> Self {
                __emu_from_fields!($vector::new($($field),*))
            }

            fn splat(each: $number) -> Self {
                $(let $field = each;)*
                $vector::new($($field),*)
            }

            fn from_array([$($field),*]: [$number; [$(stringify!($field)),*].len()]) -> Self {
                $vector::new($($field),*)
            }

            fn to_array(&self) -> [$number; [$(stringify!($field)),*].len()] {
                [$(self.$field),*]
            }

            fn dot(self, other: Self) -> $number {
                self.$first * other.$first $(+ self.$rest * other.$rest)*
            }

            fn length_squared(self) -> $number {
                self.dot(self)
            }

            fn element_sum(self) -> $number {
                self.$first $(+ self.$rest)*
            }

            fn min(self, other: Self) -> Self {
                $vector::new($(if self.$field < other.$field { self.$field } else { other.$field }),*)
            }

            fn max(self, other: Self) -> Self {
                $vector::new($(if self.$field > other.$field { self.$field } else { other.$field }),*)
            }

            fn clamp(self, low: Self, high: Self) -> Self {
                self.max(low).min(high)
            }
        }

        extreme!($vector of $number [$($field)*] min_element <);
        extreme!($vector of $number [$($field)*] max_element >);
        operator!($vector of $number [$($field)*] Add add +, AddAssign add_assign +=);
        operator!($vector of $number [$($field)*] Sub sub -, SubAssign sub_assign -=);
        operator!($vector of $number [$($field)*] Mul mul *, MulAssign mul_assign *=);
        operator!($vector of $number [$($field)*] Div div /, DivAssign div_assign /=);
    };
}

/// The field that stands in `$order` to the others. A NaN shows that they are compared in pairs.
macro_rules! extreme {
    ($vector:ident of $number:ident [$x:ident $y:ident $($z:ident $($w:ident)?)?] $method:ident $order:tt) => {
        #[foreign]
        impl $vector {
            fn $method(self) -> $number {
                let best = if self.$x $order self.$y { self.$x } else { self.$y };
                $(
                    let rest = self.$z;
                    $(let rest = if rest $order self.$w { rest } else { self.$w };)?
                    let best = if best $order rest { best } else { rest };
                )?
                best
            }
        }
    };
}

/// An operator that works field by field, with a vector or a number on either side.
macro_rules! operator {
    ($vector:ident of $number:ident [$($field:ident)*] $name:ident $method:ident $op:tt, $assign:ident $assigning:ident $update:tt) => {
        #[foreign]
        impl $name for $vector {
            fn $method(self, other: $vector) -> $vector {
                $vector::new($(self.$field $op other.$field),*)
            }
        }

        #[foreign]
        impl $name<$number> for $vector {
            fn $method(self, number: $number) -> $vector {
                $vector::new($(self.$field $op number),*)
            }
        }

        #[foreign]
        impl $name<$vector> for $number {
            fn $method(self, vector: $vector) -> $vector {
                $vector::new($(self $op vector.$field),*)
            }
        }

        #[foreign]
        impl $assign for $vector {
            fn $assigning(&mut self, other: $vector) {
                $(self.$field $update other.$field;)*
            }
        }

        #[foreign]
        impl $assign<$number> for $vector {
            fn $assigning(&mut self, number: $number) {
                $(self.$field $update number;)*
            }
        }
    };
}

/// Methods that apply std's of the same name to each field.
macro_rules! by_field {
    ($vector:ident $fields:tt: $($method:ident)*) => {$(
        by_field!(@one $vector $fields $method);
    )*};
    (@one $vector:ident [$($field:ident)*] $method:ident) => {
        #[foreign]
        impl $vector {
            fn $method(self) -> Self {
                $vector::new($(self.$field.$method()),*)
            }
        }
    };
}

macro_rules! signed_vector {
    ($vector:ident of $number:ident: $($field:ident)*) => {
        vector!($vector of $number: $($field)*);
        by_field!($vector [$($field)*]: abs signum);

        #[foreign]
        impl Neg for $vector {
            fn neg(self) -> $vector {
                $vector::new($(-self.$field),*)
            }
        }

        #[foreign]
        impl $vector {
            fn distance_squared(self, other: Self) -> $number {
                (self - other).length_squared()
            }
        }
    };
}

macro_rules! float_vector {
    ($vector:ident of $number:ident: $($field:ident)*) => {
        signed_vector!($vector of $number: $($field)*);
        by_field!($vector [$($field)*]: floor ceil trunc fract recip exp);

        #[foreign]
        impl $vector {
            fn length(self) -> $number {
                self.dot(self).sqrt()
            }

            fn length_recip(self) -> $number {
                self.length().recip()
            }

            fn distance(self, other: Self) -> $number {
                (self - other).length()
            }

            fn normalize(self) -> Self {
                self * self.length_recip()
            }

            fn try_normalize(self) -> Option<Self> {
                let factor = self.length_recip();
                (factor.is_finite() && factor > 0.0).then_some(self * factor)
            }

            fn normalize_or_zero(self) -> Self {
                self.try_normalize().unwrap_or($vector::ZERO)
            }

            fn lerp(self, other: Self, share: $number) -> Self {
                self * (1.0 - share) + other * share
            }

            fn reflect(self, normal: Self) -> Self {
                self - normal * (2.0 * self.dot(normal))
            }

            fn powf(self, exponent: $number) -> Self {
                $vector::new($(self.$field.powf(exponent)),*)
            }

            fn is_finite(self) -> bool {
                true $(& self.$field.is_finite())*
            }
        }
    };
}

float_vector!(Vec2 of f32: x y);
float_vector!(Vec3 of f32: x y z);
float_vector!(Vec3A of f32: x y z);
float_vector!(Vec4 of f32: x y z w);
float_vector!(DVec2 of f64: x y);
float_vector!(DVec3 of f64: x y z);
signed_vector!(IVec2 of i32: x y);
signed_vector!(IVec3 of i32: x y z);
vector!(UVec2 of u32: x y);
vector!(UVec3 of u32: x y z);

macro_rules! cross_products {
    ($($vector:ident)*) => {$(
        #[foreign]
        impl $vector {
            fn cross(self, other: Self) -> Self {
                $vector::new(
                    self.y * other.z - self.z * other.y,
                    self.z * other.x - self.x * other.z,
                    self.x * other.y - self.y * other.x,
                )
            }
        }
    )*};
}

cross_products!(Vec3 Vec3A DVec3 IVec3);

macro_rules! plane_methods {
    ($($vector:ident of $number:ident),*) => {$(
        #[foreign]
        impl $vector {
            fn perp(self) -> Self {
                $vector::new(-self.y, self.x)
            }

            fn perp_dot(self, other: Self) -> $number {
                self.x * other.y - self.y * other.x
            }
        }
    )*};
}

plane_methods!(Vec2 of f32, DVec2 of f64, IVec2 of i32);

/// `extend` and `truncate` between a vector and the next longer one.
macro_rules! extensions {
    ($($short:ident [$($field:ident)*] + $number:ident => $long:ident;)*) => {$(
        #[foreign]
        impl $short {
            fn extend(self, last: $number) -> $long {
                $long::new($(self.$field,)* last)
            }
        }

        #[foreign]
        impl $long {
            fn truncate(self) -> $short {
                $short::new($(self.$field),*)
            }
        }
    )*};
}

extensions! {
    Vec2 [x y] + f32 => Vec3;
    Vec3 [x y z] + f32 => Vec4;
    DVec2 [x y] + f64 => DVec3;
    IVec2 [x y] + i32 => IVec3;
    UVec2 [x y] + u32 => UVec3;
}

macro_rules! casts {
    ($($from:ident [$($field:ident)*] $method:ident => $to:ident of $number:ident;)*) => {$(
        #[foreign]
        impl $from {
            fn $method(self) -> $to {
                $to::new($(self.$field as $number),*)
            }
        }
    )*};
}

casts! {
    Vec2 [x y] as_ivec2 => IVec2 of i32;
    Vec2 [x y] as_uvec2 => UVec2 of u32;
    IVec2 [x y] as_vec2 => Vec2 of f32;
    UVec2 [x y] as_vec2 => Vec2 of f32;
    Vec3 [x y z] as_ivec3 => IVec3 of i32;
    Vec3 [x y z] as_uvec3 => UVec3 of u32;
    IVec3 [x y z] as_vec3 => Vec3 of f32;
    UVec3 [x y z] as_vec3 => Vec3 of f32;
}
