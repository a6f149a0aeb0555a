//! Lists: `limit`, `cursor` and `order` in, `data` and `next_cursor` out.

use baton_store::{Page, Part};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::http::problem::{ApiResult, Problem};

const DEFAULT_LIMIT: usize = 100;
const LARGEST_LIMIT: usize = 1_000;

#[derive(Clone, Copy, Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Asc,
    Desc,
}

#[derive(Serialize, ToSchema)]
pub struct List<T> {
    pub data: Vec<T>,
    /// Null on the last page. A page of large items may be short without being the last.
    pub next_cursor: Option<String>,
}

/// Declares a list's query: its own filters, and the three parameters that every list takes.
macro_rules! list_query {
    (struct $name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty,)* }) => {
        #[derive(serde::Deserialize, utoipa::IntoParams)]
        #[serde(deny_unknown_fields)]
        #[into_params(parameter_in = Query)]
        pub(crate) struct $name {
            $($(#[$meta])* $field: Option<$kind>,)*
            /// 100 unless set.
            #[param(minimum = 1, maximum = 1000)]
            limit: Option<usize>,
            /// A previous page's `next_cursor`.
            cursor: Option<String>,
            #[param(inline)]
            order: Option<$crate::http::paging::Order>,
        }

        impl $name {
            pub(crate) fn page<C>(&self, parse: impl Fn(&str) -> Option<C>) -> $crate::http::problem::ApiResult<baton_store::Page<C>> {
                $crate::http::paging::page(self.limit, self.cursor.as_deref(), self.order, parse)
            }
        }
    };
}
pub(crate) use list_query;

list_query! {
    struct Paging {}
}

/// Asks for one more than the limit, which tells whether another page follows.
pub(crate) fn page<C>(
    limit: Option<usize>,
    cursor: Option<&str>,
    order: Option<Order>,
    parse: impl Fn(&str) -> Option<C>,
) -> ApiResult<Page<C>> {
    let limit = Some(limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=LARGEST_LIMIT).contains(limit));
    let limit = limit.ok_or_else(|| {
        Problem::bad_request("invalid_query", format!("`limit` is a number from 1 to {LARGEST_LIMIT}"))
    })?;
    let after = cursor
        .map(|cursor| {
            parse(cursor)
                .ok_or_else(|| Problem::bad_request("invalid_cursor", "`cursor` is not one that this list gave"))
        })
        .transpose()?;
    Ok(Page { after, limit: limit + 1, descending: order == Some(Order::Desc) })
}

impl<T> List<T> {
    /// From what a query gave for `page`.
    pub(crate) fn of<C>(
        items: impl IntoIterator<Item = T>,
        page: &Page<C>,
        cursor: impl Fn(&T) -> String,
    ) -> axum::Json<List<T>> {
        List::of_part(Part { items: items.into_iter().take(page.limit).collect(), is_cut: false }, page, cursor)
    }

    pub(crate) fn of_part<C>(part: Part<T>, page: &Page<C>, cursor: impl Fn(&T) -> String) -> axum::Json<List<T>> {
        let (has_more, mut data) = (part.is_cut || part.items.len() >= page.limit, part.items);
        data.truncate(page.limit - 1);
        axum::Json(List { next_cursor: data.last().filter(|_| has_more).map(cursor), data })
    }

    /// A page of a short list that is held whole, in ascending order of `key`.
    pub(crate) fn within<C: Ord + ToString>(
        mut all: Vec<T>,
        page: &Page<C>,
        key: impl Fn(&T) -> C,
    ) -> axum::Json<List<T>> {
        if page.descending {
            all.reverse();
        }
        let follows = |item: &T| {
            page.after
                .as_ref()
                .is_none_or(|after| if page.descending { key(item) < *after } else { key(item) > *after })
        };
        List::of(all.into_iter().filter(follows), page, |item| key(item).to_string())
    }
}
