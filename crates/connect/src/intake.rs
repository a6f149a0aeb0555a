//! Reports the size of a reply as it arrives, so that the caller can stop it before it takes too much memory.

/// Takes a number of bytes. A caller that does not count them passes `&drop`.
pub type Intake<'a> = &'a (dyn Fn(usize) + Sync);

/// About what this piece of JSON will take once it is parsed.
pub(crate) fn parsed_size(json: &[u8]) -> usize {
    const ITEM_BYTES: usize = 128;
    json.len() + ITEM_BYTES * json.iter().filter(|byte| b",[{".contains(byte)).count()
}
