//! Data behind the guard of a lock.

use crate::lengths::{Bag, Columns, Series};
use crate::support::*;
use std::cell::RefCell;
use std::sync::Mutex;

#[twin]
#[gpu_use]
fn locked_in_many_ways() -> Option<Bag> {
    let lock = Mutex::new(Bag { count: 1, ..Bag::new() });
    if let Ok(mut g) = lock.lock() {
        #[gpu]
        for i in 0..g.items.len() {
            g.items[i] += g.count as u32;
        }
    }
    match lock.lock() {
        Ok(mut g) =>
        {
            #[gpu]
            for i in 0..g.items.len() {
                g.items[i] += g.count as u32;
            }
        }
        Err(_) => unreachable!("nothing has panicked"),
    }
    let mut g = match lock.lock() {
        Ok(g) => g,
        Err(poisoned) => poisoned.into_inner(),
    };
    #[gpu]
    for i in 0..g.items.len() {
        g.items[i] += g.count as u32;
    }
    drop(g);
    let cell = RefCell::new(lock.into_inner().ok()?);
    let Ok(mut g) = cell.try_borrow_mut() else { return None };
    #[gpu]
    for i in 0..g.items.len() {
        g.items[i] += g.count as u32;
    }
    drop(g);
    let mut g = cell.try_borrow_mut().map_err(drop).ok()?;
    #[gpu]
    for i in 0..g.items.len() {
        g.items[i] += g.count as u32;
    }
    drop(g);
    Some(cell.into_inner())
}

#[test]
fn a_lock_s_guard_may_be_bound_in_any_usual_way() {
    assert_twins!(locked_in_many_ways());
}

#[twin]
#[gpu_use]
fn stepped_behind_a_lock(lock: Mutex<Series>) -> Series {
    if let Ok(mut g) = lock.lock() {
        for _ in 0..3 {
            #[gpu]
            for i in 0..g.data.len() {
                g.data[i] += 1;
            }
        }
    }
    lock.into_inner().unwrap()
}

#[test]
fn a_lone_field_behind_a_lock_stays_on_the_device() {
    assert_eq!(assert_twins!(stepped_behind_a_lock(Series::new().into())).bytes_uploaded, 4000);
}

#[test]
fn a_chain_may_use_two_fields_behind_a_lock() {
    #[gpu_use]
    fn add(lock: &Mutex<Columns>) {
        let mut own = lock.lock().unwrap();
        gpu!((0..2).for_each(|i| own.values[i] += own.ids[i]));
    }
    let lock = Mutex::new(Columns { ids: vec![1, 2], values: vec![3, 4] });
    dispatching(|| add(&lock));
    assert_eq!(lock.into_inner().unwrap().values, [4, 6]);
}
