use super::*;
use std::fs;
use std::path::{Path, PathBuf};

fn empty_directory(name: &str) -> PathBuf {
    let directory = std::env::temp_dir().join(format!("emu-{name}-{}", std::process::id()));
    _ = fs::remove_dir_all(&directory);
    directory
}

fn files(directory: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    files.sort();
    files
}

#[test]
fn spoiled_files_are_ignored_and_replaced() {
    let directory = empty_directory("spoiled");
    let start = || {
        let gpu = open_with(Settings { cache: Some(directory.clone()), ..Settings::default() });
        let (x, y) = (buffer_of(&gpu, &[1u32; 4]), buffer_of(&gpu, &[2u32; 4]));
        Step::new(&gpu).run(&gpu, &x, &y, 0).unwrap();
        assert_eq!(words(&gpu, &y, 4), [7; 4]);
        gpu.cache.as_ref().map(|cache| cache.load(fill::SHADER).is_some())
    };
    // Only Vulkan has pipeline caches.
    let Some(is_kept) = start() else { return assert!(!directory.exists()) };
    let whole = files(&directory);
    assert!(is_kept && whole.len() >= 2);
    let spoilers: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |data| data.truncate(data.len() - 1), |data| data[40] ^= 1];
    for spoil in spoilers {
        for (path, mut data) in whole.clone() {
            spoil(&mut data);
            fs::write(path, data).unwrap();
        }
        assert_eq!(start(), Some(true));
    }
    // A file that is whole, but was made for something else.
    whole
        .iter()
        .zip(whole.iter().cycle().skip(1))
        .for_each(|(own, next)| fs::write(&own.0, &next.1).unwrap());
    assert_eq!(start(), Some(true));
    assert_eq!(files(&directory).len(), whole.len());
    fs::remove_dir_all(directory).unwrap();
}

#[test]
fn pruning_removes_only_the_oldest_of_emu_s_own_files() {
    let directory = empty_directory("pruned");
    fs::create_dir(&directory).unwrap();
    for (age, name) in [(1, "new.emu-pipeline"), (2, "old.emu-pipeline"), (3, "other.txt")] {
        let time = std::time::SystemTime::now() - std::time::Duration::from_secs(age * 100);
        fs::File::create(directory.join(name)).unwrap().set_modified(time).unwrap();
    }
    crate::gpu::cache::prune(&directory, 5000).unwrap();
    let left: Vec<_> = files(&directory).into_iter().map(|(path, _)| path).collect();
    assert_eq!(left, ["new.emu-pipeline", "other.txt"].map(|name| directory.join(name)));
    fs::remove_dir_all(directory).unwrap();
}
