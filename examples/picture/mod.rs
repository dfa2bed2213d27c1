//! How the examples read a picture.

use image::{DynamicImage, ImageDecoder, ImageReader};
use std::path::Path;

/// The picture, whatever its file's extension says, turned the way up that its camera recorded.
pub fn read(path: &Path) -> Result<DynamicImage, String> {
    let read = || -> image::ImageResult<_> {
        let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
        let orientation = decoder.orientation()?;
        let mut picture = DynamicImage::from_decoder(decoder)?;
        picture.apply_orientation(orientation);
        Ok(picture)
    };
    read().map_err(|error| format!("cannot read {}: {error}", path.display()))
}
