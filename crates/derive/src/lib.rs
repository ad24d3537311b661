//! `#[derive(Tick)]`. Use it through the `ticksnap` crate.

#![forbid(unsafe_code)]

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Error, Fields, LitStr, parse_macro_input};

/// Describes a `#[repr(C)]` struct that also derives `Pod`, so that it can be a snapshot's record.
///
/// A field whose name begins with `_` is padding, and is not part of the schema.
/// `#[tick(name = "Bid Price")]` stores a field under a name that Rust would not allow.
#[proc_macro_derive(Tick, attributes(tick))]
pub fn derive_tick(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(&parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "a tick is a struct with named fields"));
    };
    let mut described = Vec::new();
    for field in &fields.named {
        let (Some(ident), ty) = (&field.ident, &field.ty) else { continue };
        let own_name = Some(ident.unraw().to_string()).filter(|name| !name.starts_with('_'));
        if let Some(name) = stored_name(field)?.or(own_name) {
            described.push(quote_spanned! {ty.span()=>
                ::ticksnap::Field::of::<#ty>(#name, ::core::mem::offset_of!(Self, #ident))
            });
        }
    }
    let name = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    Ok(quote! {
        impl #impl_generics ::ticksnap::Tick for #name #type_generics #where_clause {
            fn fields() -> ::std::vec::Vec<::ticksnap::Field> {
                ::std::vec![#(#described),*]
            }
        }
    })
}

fn stored_name(field: &syn::Field) -> syn::Result<Option<String>> {
    let mut name = None;
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("tick")) {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident("name") {
                return Err(meta.error("expected `name = \"...\"`"));
            }
            name = Some(meta.value()?.parse::<LitStr>()?.value());
            Ok(())
        })?;
    }
    Ok(name)
}
