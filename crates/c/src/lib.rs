//! ticksnap for C. cbindgen turns these declarations and their comments into `include/ticksnap.h`.
//!
//! Every function has the one contract that the header opens with: a pointer that is not null is
//! valid, and a handle is used as it says.

#![expect(non_camel_case_types, reason = "these are the names that C sees")]

mod arguments;
mod follower;
mod padding;
mod reader;
mod status;
mod writer;

#[cfg(test)]
mod tests {
    #[test]
    fn the_header_is_up_to_date() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        let config = cbindgen::Config::from_root_or_default(root);
        let header = cbindgen::Builder::new()
            .with_config(config)
            .with_src(root.join("src/lib.rs"))
            .generate()
            .unwrap();
        assert!(
            !header.write_to_file(root.join("include/ticksnap.h")),
            "it was not, and has been rewritten"
        );
    }
}
