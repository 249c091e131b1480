//! Moving all that a tenant has sealed to its newest secret. Every column named `sealed` is covered, whatever its table.

use bailiwick_model::Result;

/// One transaction takes no more than this, so that writes wait only briefly.
const BATCH_ROWS: usize = 1_000;
const BATCH_BYTES: u64 = 4 << 20;

/// Told how many more rows are done. An error stops the work.
pub type Resealed<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// `stale` lists a table's rows under other secrets, each with its size. Rows may move or go before `reseal` gets
/// to them, so this ends only with a list that is empty.
pub(crate) fn until_none_is_stale<Row>(
    stale: impl Fn() -> Result<Vec<(Row, u64)>>,
    reseal: impl Fn(&[Row]) -> Result<()>,
    done: Resealed,
) -> Result<()> {
    loop {
        let (mut rows, mut batch, mut bytes) = (stale()?.into_iter().peekable(), Vec::new(), 0);
        if rows.peek().is_none() {
            return Ok(());
        }
        while let Some((row, size)) = rows.next() {
            batch.push(row);
            bytes += size;
            if batch.len() >= BATCH_ROWS || bytes >= BATCH_BYTES || rows.peek().is_none() {
                reseal(&batch).and_then(|()| done(batch.len()))?;
                (batch, bytes) = (Vec::new(), 0);
            }
        }
    }
}
