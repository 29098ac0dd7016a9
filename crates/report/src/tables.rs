//! The report's tables: sums of the cells in [`Counts`], by any of their keys.

use polars_core::prelude::{Column, DataFrame, PolarsResult};

use crate::Counts;
use hairyo_core::Decision;

/// The documents and the characters in each bin of `key`, for one decision.
pub(crate) type Table = Vec<[u64; 2]>;

impl Counts {
    /// A table by `length` or by `score` for the kept documents, and one for those that the classifier dropped.
    pub(crate) fn tables(&self, key: &str, bins: usize) -> PolarsResult<[Table; 2]> {
        let cells = &self.cells.0;
        let columns = vec![
            Column::new("decision".into(), cells.keys().map(|cell| cell.0 as u64).collect::<Vec<_>>()),
            Column::new("length".into(), cells.keys().map(|cell| u64::from(cell.1)).collect::<Vec<_>>()),
            Column::new("score".into(), cells.keys().map(|cell| u64::from(cell.2)).collect::<Vec<_>>()),
            Column::new("documents".into(), cells.values().map(|sums| sums[0]).collect::<Vec<_>>()),
            Column::new("characters".into(), cells.values().map(|sums| sums[1]).collect::<Vec<_>>()),
        ];
        // Its replacement needs polars' lazy engine, which would more than double the crates to build.
        #[allow(deprecated)]
        let sums = DataFrame::new(cells.len(), columns)?
            .group_by(["decision", key])?
            .select(["documents", "characters"])
            .sum()?;
        let mut tables = [vec![[0; 2]; bins], vec![[0; 2]; bins]];
        for at in 0..sums.height() {
            let value = |name: &str| PolarsResult::Ok(sums.column(name)?.u64()?.get(at).unwrap_or(0));
            let (decision, bin) = (value("decision")?, value(key)? as usize);
            let table = [Decision::Kept, Decision::Dropped].iter().position(|&known| known as u64 == decision);
            if let Some(cell) = table.and_then(|table| tables[table].get_mut(bin)) {
                *cell = [value("documents_sum")?, value("characters_sum")?];
            }
        }
        Ok(tables)
    }
}
