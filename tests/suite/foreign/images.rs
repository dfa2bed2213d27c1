//! The feature `image`.

use crate::support::*;
use image::{GrayImage, ImageBuffer, Luma, Rgb, RgbImage, Rgba};

/// Its vector has bytes to spare.
fn photo(width: u32, height: u32) -> RgbImage {
    let bytes = random(3 * (width * height) as usize + 7, 1, |r| r as u8);
    RgbImage::from_raw(width, height, bytes).unwrap()
}

#[twin]
#[gpu_use]
fn edges(image: &RgbImage, width: u32) -> Vec<u8> {
    let mut out = GrayImage::new(width, image.height());
    #[gpu]
    for y in 0..image.height() {
        for x in 0..width {
            let Rgb([red, ..]) = *image.get_pixel(x, y);
            let right = image.get_pixel_checked(x + 1, y).map_or(0, |pixel| pixel[1]);
            out.put_pixel(x, y, Luma([red.abs_diff(right) ^ image[(image.width() - 1, y)].0[2]]));
        }
    }
    out.into_raw()
}

#[device_test]
fn pixels_by_their_coordinates() {
    for (width, height) in [(0, 3), (1, 1), (67, 45)] {
        assert_twins!(edges(&photo(width, height), width));
    }
}

#[device_test]
fn a_pixel_outside_panics_as_in_image() {
    assert_twins_panic!(edges(&photo(9, 4), 10));
}

#[device_test]
fn iterators_over_pixels() {
    #[twin]
    #[gpu_use]
    fn run(mut image: RgbImage) -> (Vec<u8>, Vec<u16>, Vec<u32>, u32) {
        let mut deep = ImageBuffer::<Rgba<u16>, _>::new(image.width(), image.height());
        let mut bins = vec![0; 256];
        #[gpu]
        for (x, y, pixel) in deep.enumerate_pixels_mut() {
            *pixel = Rgba([x as u16, y as u16, image.get_pixel(x, y)[0].into(), 9]);
        }
        #[gpu]
        image.pixels_mut().for_each(|pixel| pixel[1] = 255 - pixel[2]);
        #[gpu]
        for pixel in image.pixels() {
            bins[pixel[1] as usize] += 1;
        }
        #[gpu]
        for y in 0..image.height() {
            image.get_pixel_mut(0, y).0[0] = 7;
            image[(1, y)] = Rgb([1, 2, 3]);
        }
        #[gpu]
        let moment =
            image.enumerate_pixels().map(|(x, y, own)| (x + 2 * y) * u32::from(own[0])).sum();
        (image.into_raw(), deep.into_raw(), bins, moment)
    }
    assert_twins!(run(photo(37, 21)));
}

#[device_test]
fn a_checked_pixel_may_lie_in_the_spare_bytes() {
    #[twin]
    #[gpu_use]
    fn run(image: &GrayImage) -> Vec<Option<u8>> {
        gpu!((0..12).map(|i| image.get_pixel_checked(i % 3, i / 3).map(|own| own[0])).collect())
    }
    assert_twins!(run(&GrayImage::from_raw(2, 1, vec![1, 2, 3, 4, 5]).unwrap()));
}
