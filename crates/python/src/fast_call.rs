//! `Writer.write` and `Writer.update`, with CPython's own calling convention. For `**fields`, PyO3
//! would build a dict on each call, which takes longer than the write.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::PyRuntimeError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyTuple, PyType};

use crate::writer::{Call, Writer};

const WRITE: &CStr = c"write($self, symbol, time=None, /, **fields)\n--\n\n\
Appends a tick, and returns False if dedup dropped it.\n\n\
`symbol` is bare, or a handle from series(). Every field must be given; None is null. `time`, also taken by\n\
name, is a datetime or nanoseconds since the epoch, and by default is now.";

const UPDATE: &CStr = c"update($self, symbol, time=None, /, **fields)\n--\n\n\
As write(), but a field that is left out keeps the value of the newest tick.";

/// Adds the two methods to the class.
pub fn install(class: &Bound<'_, PyType>) -> PyResult<()> {
    for (name, doc, function) in [
        (c"write", WRITE, call::<false> as ffi::PyCFunctionFastWithKeywords),
        (c"update", UPDATE, call::<true>),
    ] {
        let definition = Box::leak(Box::new(ffi::PyMethodDef {
            ml_name: name.as_ptr(),
            ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: function },
            ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
            ml_doc: doc.as_ptr(),
        }));
        // SAFETY: the definition lives for ever, and its flags are those of its function's signature.
        let method = unsafe { ffi::PyDescr_NewMethod(class.as_type_ptr(), definition) };
        // SAFETY: that is a new reference, or null with an exception set.
        class.setattr(name.to_string_lossy(), unsafe {
            Bound::from_owned_ptr_or_err(class.py(), method)
        }?)?;
    }
    Ok(())
}

/// # Safety
///
/// Only CPython calls this, as a `METH_FASTCALL | METH_KEYWORDS` method of [`Writer`].
unsafe extern "C" fn call<const UPDATE: bool>(
    this: *mut PyObject,
    arguments: *const *mut PyObject,
    positional: isize,
    keywords: *mut PyObject,
) -> *mut PyObject {
    let body = |py: Python| {
        // SAFETY: `keywords` is null or a tuple that outlives the call.
        let keywords = unsafe { Borrowed::from_ptr_or_opt(py, keywords) }
            .and_then(|keywords| keywords.cast::<PyTuple>().ok());
        let arguments: &[Borrowed<PyAny>] =
            match positional as usize + keywords.map_or(0, |keywords| keywords.len()) {
                0 => &[],
                // SAFETY: CPython passes this many objects, and a `Borrowed` is a transparent pointer to one.
                count => unsafe { std::slice::from_raw_parts(arguments.cast(), count) },
            };
        // SAFETY: `this` is an object that outlives the call.
        let this = unsafe { Borrowed::from_ptr(py, this) };
        // SAFETY: a method descriptor checks the class of the object that it is called on.
        let this = unsafe { this.cast_unchecked::<Writer>() };
        let (positional, values) = arguments.split_at(positional as usize);
        let write =
            || this.get().write(py, &Call { positional, keywords, values, is_update: UPDATE });
        match catch_unwind(AssertUnwindSafe(write)) {
            Ok(Ok(stored)) => return PyBool::new(py, stored).to_owned().into_ptr(),
            Ok(Err(error)) => PyErr::from(error).restore(py),
            Err(_) => PyRuntimeError::new_err("ticksnap panicked").restore(py),
        }
        std::ptr::null_mut()
    };
    // SAFETY: the thread is attached already, even at shutdown, when `attach` might refuse. Telling
    // PyO3 so lets it free references at once rather than later.
    unsafe { Python::attach_unchecked(body) }
}
