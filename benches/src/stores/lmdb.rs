//! LMDB at its fastest: no syncing, a writable map, and a transaction for each operation, so that
//! every write is visible at once and every read is current.

use anyhow::Result;
use heed::types::Bytes;
use heed::{CommitOrAbort, Database, Env, EnvFlags, EnvOpenOptions};

use super::{Get, Put, Reads, Store, Writes};
use crate::workload::{Scratch, Tick};

pub struct Lmdb {
    env: &'static Env,
    table: Database<'static, Bytes, Bytes>,
    symbols: Vec<String>,
    _scratch: Scratch,
}

impl Lmdb {
    pub fn new(symbols: &[String]) -> Result<Self> {
        let scratch = Scratch::new()?;
        let mut options = EnvOpenOptions::new();
        options.map_size(1 << 30);
        // SAFETY: these flags risk only the durability of a scratch file.
        unsafe { options.flags(EnvFlags::NO_SYNC | EnvFlags::NO_META_SYNC | EnvFlags::WRITE_MAP) };
        // SAFETY: nothing else opens this new folder.
        let env = unsafe { options.open(scratch.tmpfs.path())? };
        // A table borrows its environment, and a run makes only a few.
        let env: &Env = Box::leak(Box::new(env));
        let created = env.create_databases_and_commit(env.write_txn()?, |opener, transaction| {
            opener.create_database(transaction, None).map(CommitOrAbort::<_, ()>::Commit)
        });
        let table: Database<Bytes, Bytes> = created?.unwrap_commit();
        let mut transaction = env.write_txn()?;
        for symbol in symbols {
            table.put(
                &mut transaction,
                symbol.as_bytes(),
                bytemuck::bytes_of(&Tick::numbered(0)),
            )?;
        }
        transaction.commit()?;
        Ok(Self { env, table, symbols: symbols.into(), _scratch: scratch })
    }

    /// Visits every row in one transaction.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], Tick)) -> Result<()> {
        let transaction = self.env.read_txn()?;
        for row in self.table.iter(&transaction)? {
            let (symbol, tick) = row?;
            visit(symbol, bytemuck::pod_read_unaligned(tick));
        }
        Ok(())
    }
}

impl Store for Lmdb {
    fn writer(&self) -> Result<Writes<impl Put>> {
        Ok(Writes(self, self.symbols.clone()))
    }

    fn reader(&self) -> Result<Reads<impl Get>> {
        Ok(Reads(self, self.symbols.clone()))
    }
}

impl Put for &Lmdb {
    type Key = String;

    #[inline(always)]
    fn put(&mut self, symbol: &String, tick: &Tick) -> Result<()> {
        let mut transaction = self.env.write_txn()?;
        self.table.put(&mut transaction, symbol.as_bytes(), bytemuck::bytes_of(tick))?;
        Ok(transaction.commit()?)
    }
}

impl Get for &Lmdb {
    type Key = String;

    #[inline(always)]
    fn get(&mut self, symbol: &String) -> Result<Option<Tick>> {
        let transaction = self.env.read_txn()?;
        Ok(self.table.get(&transaction, symbol.as_bytes())?.map(bytemuck::pod_read_unaligned))
    }
}
