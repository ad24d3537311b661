//! ticksnap beside its peers, in one run. Arguments choose the rows whose names contain them.

mod c_interface;
mod connectors;
mod durability;
mod one_core;
mod operations;
mod ordinary;
mod parsers;
mod report;
mod scale;
mod shapes;
mod stores;
mod two_cores;
mod views;
mod workload;

fn main() -> anyhow::Result<()> {
    iceoryx2::prelude::set_log_level(iceoryx2::prelude::LogLevel::Error);
    let mut report = report::Report::new(std::env::args().skip(1).collect());
    two_cores::run(&mut report)?;
    one_core::run(&mut report)?;
    ordinary::run(&mut report)?;
    durability::run(&mut report)?;
    c_interface::run(&mut report)?;
    scale::run(&mut report)?;
    operations::run(&mut report)?;
    views::run(&mut report)?;
    shapes::run(&mut report)?;
    parsers::run(&mut report)?;
    connectors::run(&mut report)
}
