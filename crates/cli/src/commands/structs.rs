//! A schema as a struct, in Rust or in C.

use std::collections::HashSet;
use std::fmt::Write;

use ticksnap::{Field, FieldType, Number, Schema};

/// The keywords of Rust, C and C++, and macros of the C library, that could be the name of a column.
const RESERVED: &str = "abstract alignas and as asm async auto await become bool box break case catch char class const continue crate \
    default delete do double dyn else enum errno explicit export extern false final float fn for friend gen goto if impl in inline int \
    let linux long loop macro match mod move mut namespace new not operator or override priv private protected pub public ref register \
    restrict return self short signed sizeof static struct super switch template this throw trait true try type typedef typeof union \
    unix unsafe unsigned unsized use using virtual void volatile where while xor yield";

enum Member<'a> {
    Field(String, &'a Field),
    Padding(usize),
}

/// Lower-case ASCII words joined by underscores, beginning with a letter.
fn identifier(name: &str) -> String {
    let words: Vec<String> = name
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect();
    let joined = words.join("_");
    match joined.starts_with(|first: char| first.is_ascii_alphabetic()) {
        false => format!("field_{joined}"),
        true if RESERVED.split(' ').any(|word| word == joined) => joined + "_",
        true => joined,
    }
}

fn members(schema: &Schema) -> Vec<Member<'_>> {
    let (mut members, mut taken, mut end) = (Vec::new(), HashSet::new(), 0);
    for field in schema.fields() {
        members.extend((field.offset > end).then(|| Member::Padding(field.offset - end)));
        let mut name = identifier(&field.name);
        while taken.contains(&name) || taken.contains(&format!("{name}_valid")) {
            name.push('2');
        }
        taken.extend([format!("{name}_valid"), name.clone()]);
        members.push(Member::Field(name, field));
        end = field.offset + field.size();
    }
    members.extend((schema.size() > end).then(|| Member::Padding(schema.size() - end)));
    members
}

pub fn rust(name: &str, schema: &Schema) -> String {
    let type_name: String = identifier(name)
        .split('_')
        .flat_map(|word| word.split_at_checked(1))
        .map(|(first, rest)| first.to_uppercase() + rest)
        .collect();
    let type_name = if type_name == "Self" { "Tick".into() } else { type_name };
    let is_aligned = schema.fields().iter().all(|field| {
        field.offset.is_multiple_of(field.alignment())
            && schema.size().is_multiple_of(field.alignment())
    });
    let mut text = format!(
        "#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable, ticksnap::Tick)]\n#[repr(C{})]\npub struct {type_name} {{\n",
        if is_aligned { "" } else { ", packed" }
    );
    for (index, member) in members(schema).into_iter().enumerate() {
        let _ = match member {
            Member::Padding(len) => writeln!(text, "    pub _padding{index}: [u8; {len}],"),
            Member::Field(name, field) => {
                let ty = match field.ty {
                    FieldType::Bool => "ticksnap::Bool".into(),
                    FieldType::Number(number) => number.name().into(),
                    FieldType::Timestamp => "ticksnap::Timestamp".into(),
                    FieldType::Date => "ticksnap::Date".into(),
                    FieldType::Decimal(scale) => format!("ticksnap::Decimal<{scale}>"),
                    FieldType::String(len) => format!("ticksnap::Str<{len}>"),
                    FieldType::Bytes(len) => format!("ticksnap::Bytes<{len}>"),
                    FieldType::Array(number, len) => format!("[{}; {len}]", number.name()),
                };
                let attribute = if name == field.name {
                    String::new()
                } else {
                    format!("    #[tick(name = {:?})]\n", field.name)
                };
                writeln!(
                    text,
                    "{attribute}    pub {name}: {},",
                    if field.nullable { format!("ticksnap::Nullable<{ty}>") } else { ty }
                )
            }
        };
    }
    text + "}\n"
}

pub fn c(name: &str, schema: &Schema) -> String {
    let c_number = |number: Number| match number.name().split_at(1) {
        ("f", bits) => if bits == "32" { "float" } else { "double" }.to_owned(),
        (sign, bits) => format!("{}int{bits}_t", if sign == "u" { "u" } else { "" }),
    };
    let (name, mut body, mut description) = (identifier(name), String::new(), String::new());
    for (index, member) in members(schema).into_iter().enumerate() {
        let _ = match member {
            Member::Padding(len) => writeln!(body, "    uint8_t padding_{index}_[{len}];"),
            Member::Field(member, field) => {
                let (ty, len) = match field.ty {
                    FieldType::Bool => ("uint8_t".into(), None),
                    FieldType::Number(number) => (c_number(number), None),
                    FieldType::Timestamp => ("int64_t".into(), None),
                    FieldType::Date => ("int32_t".into(), None),
                    FieldType::Decimal(_) => ("uint64_t".into(), Some(2)),
                    FieldType::String(len) => ("char".into(), Some(len)),
                    FieldType::Bytes(len) => ("uint8_t".into(), Some(len)),
                    FieldType::Array(number, len) => (c_number(number), Some(len)),
                };
                let escape = |byte: u8| {
                    if byte.is_ascii_alphanumeric() || b" _.-".contains(&byte) {
                        char::from(byte).into()
                    } else {
                        format!("\\{byte:03o}")
                    }
                };
                let stored_name: String = field.name.bytes().map(escape).collect();
                let _ = writeln!(
                    description,
                    "    {{\"{stored_name}\", \"{}\", offsetof({name}_t, {member}), {}}},",
                    field.type_name(),
                    field.ty.size()
                );
                let validity = if field.nullable {
                    format!("\n    uint8_t {member}_valid;")
                } else {
                    String::new()
                };
                writeln!(
                    body,
                    "    {ty} {member}{};{validity}",
                    len.map_or(String::new(), |len| format!("[{len}]"))
                )
            }
        };
    }
    format!(
        "#include <stddef.h>\n#include <stdint.h>\n\n#pragma pack(push, 1)\ntypedef struct {{\n{body}}} {name}_t;\n#pragma pack(pop)\n\n\
         #ifdef TICKSNAP_H\nstatic const ticksnap_field {name}_fields[] = {{\n{description}}};\n#endif\n"
    )
}
