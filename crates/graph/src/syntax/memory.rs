//! The parser's allocator, which counts what each thread holds so that a parse can be bounded.
//!
//! A parse makes millions of small allocations, which mimalloc serves faster. For the rest of the program
//! it saves no time and takes half as much memory again.

use std::cell::Cell;
use std::ffi::c_void;

use libmimalloc_sys::{mi_calloc, mi_free, mi_malloc, mi_realloc};

unsafe extern "C" {
    /// Zero for a null pointer.
    fn mi_usable_size(block: *const c_void) -> usize;
}

thread_local!(static HELD: Cell<isize> = const { Cell::new(0) });

/// The bytes that parsers have allocated on this thread, less those that they have freed on it.
pub fn held() -> isize {
    HELD.get()
}

/// # Safety
///
/// No other thread may run yet, and tree-sitter must have allocated nothing.
pub unsafe fn install_allocator() {
    let allocator = tree_sitter::Allocator {
        malloc,
        calloc,
        realloc,
        free,
    };
    unsafe { tree_sitter::set_allocator(Some(allocator)) };
}

unsafe fn count(block: *mut c_void) -> *mut c_void {
    let size = unsafe { mi_usable_size(block) };
    HELD.set(HELD.get().wrapping_add_unsigned(size));
    block
}

unsafe fn uncount(block: *mut c_void) -> *mut c_void {
    let size = unsafe { mi_usable_size(block) };
    HELD.set(HELD.get().wrapping_sub_unsigned(size));
    block
}

unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    unsafe { count(mi_malloc(size)) }
}

unsafe extern "C" fn calloc(items: usize, size: usize) -> *mut c_void {
    unsafe { count(mi_calloc(items, size)) }
}

unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    unsafe { count(mi_realloc(uncount(block), size)) }
}

unsafe extern "C" fn free(block: *mut c_void) {
    unsafe { mi_free(uncount(block)) }
}
