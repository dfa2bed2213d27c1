//! `image`. The linker sees an image as its pixels in row-major order, its width and its height.
//! Its vector may have pixels to spare, which only `get_pixel_checked` reaches.

use crate::GpuType;
use crate::capture::Capture;
use crate::gathered::Fixed;
use crate::guard::Place;
use crate::parts::Parts;
use crate::threads::Windowed;
use crate::witness::Indexed;
use emu_core::link::DataType;
use emu_macro::foreign;
use image::{ImageBuffer, Luma, LumaA, Pixel, Rgb, Rgba};

type Image<P> = ImageBuffer<P, Vec<<P as Pixel>::Subpixel>>;

/// A pixel whose bytes on the device are those of an array of its channels.
pub trait GpuPixel: Pixel<Subpixel: GpuType> + GpuType {
    /// Adds the pixels that `channels` make.
    fn add_pixels<'a>(channels: Channels<'a, Self::Subpixel>, parts: &mut Parts<'a>);
}

pub struct Channels<'a, T>(Place<'a, [T]>);

macro_rules! pixels {
    ($($pixel:ident $channels:literal),*) => {$(
        #[foreign($pixel)]
        struct $pixel<T>([T; $channels]);

        impl<T: GpuType> GpuPixel for $pixel<T>
        where
            Self: Pixel<Subpixel = T>,
        {
            fn add_pixels<'a>(Channels(all): Channels<'a, T>, parts: &mut Parts<'a>) {
                match all {
                    Place::Shared(all) => parts.add(all.as_chunks::<$channels>().0),
                    Place::Exclusive(all) => parts.add_mut(all.as_chunks_mut::<$channels>().0),
                }
            }
        }

        #[foreign]
        impl<T: GpuType> Index<usize> for $pixel<T> {
            fn index(&self, channel: usize) -> &T {
                &self.0[channel]
            }
        }

        #[foreign]
        impl<T: GpuType> IndexMut<usize> for $pixel<T> {
            fn index_mut(&mut self, channel: usize) -> &mut T {
                &mut self.0[channel]
            }
        }
    )*};
}

pixels!(Luma 1, LumaA 2, Rgb 3, Rgba 4);

/// The width, the height, and how many rows start in the vector.
fn sizes<P: GpuPixel>(image: &Image<P>) -> [u32; 3] {
    let pixels = image.len() / usize::from(P::CHANNEL_COUNT);
    let rows = pixels.div_ceil(image.width().max(1) as usize);
    [image.width(), image.height(), rows.try_into().unwrap_or(u32::MAX)]
}

fn add_sizes(sizes: [u32; 3], parts: &mut Parts<'_>) {
    sizes.into_iter().for_each(|size| parts.add_scattered(Fixed([size])));
}

#[diagnostic::do_not_recommend]
impl<P: GpuPixel> Capture for Image<P> {
    crate::container!();

    fn data_type() -> DataType {
        let side = || DataType { writable: false, ..u32::data_type() };
        let parts = [<[P]>::data_type(), side(), side(), side()].map(Ok);
        DataType::of_fields(
            "ImageBuffer",
            &["pixels", "width", "height", "rows"],
            parts.into(),
            None,
        )
    }

    fn parts<'a>(&'a self, parts: &mut Parts<'a>) {
        P::add_pixels(Channels(Place::Shared(self)), parts);
        add_sizes(sizes(self), parts);
    }

    fn parts_mut<'a>(&'a mut self, parts: &mut Parts<'a>) {
        let sizes = sizes(self);
        P::add_pixels(Channels(Place::Exclusive(self)), parts);
        add_sizes(sizes, parts);
    }
}

impl<P: Pixel> Indexed for Image<P> {
    type Base = Self;
}

impl<P: Pixel> Windowed for Image<P> {}

pub mod methods {
    use super::{GpuPixel, Image};
    use emu_macro::{foreign, gpu_fn};
    use image::buffer::{EnumeratePixels, EnumeratePixelsMut, Pixels, PixelsMut};

    /// The parts that the linker sees.
    struct Dense<'a, P> {
        pixels: &'a mut [P],
        width: u32,
        height: u32,
        rows: u32,
    }

    #[gpu_fn]
    impl<P> Dense<'_, P> {
        #[track_caller]
        fn position(&self, x: u32, y: u32) -> usize {
            let size = (self.width, self.height);
            assert!(x < self.width, "Image index {:?} out of bounds {:?}", (x, y), size);
            assert!(y < self.height, "Image index {:?} out of bounds {:?}", (x, y), size);
            y as usize * self.width as usize + x as usize
        }

        fn area(&self) -> usize {
            self.width as usize * self.height as usize
        }

        fn coordinates(&self, position: usize) -> (u32, u32) {
            ((position % self.width as usize) as u32, (position / self.width as usize) as u32)
        }
    }

    #[foreign(Dense<'_, P>)]
    impl<P: GpuPixel> Image<P> {
        fn width(&self) -> u32 {
            self.width
        }

        fn height(&self) -> u32 {
            self.height
        }

        fn dimensions(&self) -> (u32, u32) {
            (self.width, self.height)
        }

        #[track_caller]
        fn get_pixel(&self, x: u32, y: u32) -> &P {
            &self.pixels[self.position(x, y)]
        }

        #[track_caller]
        fn get_pixel_mut(&mut self, x: u32, y: u32) -> &mut P {
            &mut self.pixels[self.position(x, y)]
        }

        fn get_pixel_checked(&self, x: u32, y: u32) -> Option<&P> {
            // The test of `y` keeps the position from overflowing.
            if x < self.width && y < self.rows {
                self.pixels.get(y as usize * self.width as usize + x as usize)
            } else {
                None
            }
        }

        #[track_caller]
        fn put_pixel(&mut self, x: u32, y: u32, pixel: P) {
            self.pixels[self.position(x, y)] = pixel;
        }

        fn pixels(&self) -> Pixels<'_, P> {
            self.pixels[..self.area()].iter()
        }

        fn pixels_mut(&mut self) -> PixelsMut<'_, P> {
            self.pixels[..self.area()].iter_mut()
        }

        fn enumerate_pixels(&self) -> EnumeratePixels<'_, P> {
            self.pixels[..self.area()].iter().enumerate().map(|(position, pixel)| {
                let (x, y) = self.coordinates(position);
                (x, y, pixel)
            })
        }

        fn enumerate_pixels_mut(&mut self) -> EnumeratePixelsMut<'_, P> {
            self.pixels[..self.area()].iter_mut().enumerate().map(|(position, pixel)| {
                let (x, y) = self.coordinates(position);
                (x, y, pixel)
            })
        }
    }

    #[foreign(Dense<'_, P>)]
    impl<P: GpuPixel> Index<(u32, u32)> for Image<P> {
        fn index(&self, (x, y): (u32, u32)) -> &P {
            &self.pixels[self.position(x, y)]
        }
    }

    #[foreign(Dense<'_, P>)]
    impl<P: GpuPixel> IndexMut<(u32, u32)> for Image<P> {
        fn index_mut(&mut self, (x, y): (u32, u32)) -> &mut P {
            &mut self.pixels[self.position(x, y)]
        }
    }
}
