//! The matrix products among PyTorch's operators, from the shapes that `record_shapes=True` records.

use std::io;

use hsatap_format::record::MatrixProduct;
use serde_json::Value;

use super::event::Event;
use crate::exchange::staging::Stage;

/// Each operator, and the place of its left matrix among its inputs. The right one follows it.
const OPERATORS: [(&str, usize); 6] = [
    ("aten::mm", 0),
    ("aten::bmm", 0),
    ("aten::_scaled_mm", 0),
    ("aten::addmm", 1),
    ("aten::_addmm_activation", 1),
    ("aten::baddbmm", 1),
];

/// One input, with the same last two dimensions whether or not it is a batch.
struct Matrix {
    batch: u32,
    rows: u32,
    columns: u32,
}

fn numbers_of<T: TryFrom<u64>>(list: &Value) -> Option<Vec<T>> {
    let items = list.as_array()?.iter();
    items.map(|item| item.as_u64()?.try_into().ok()).collect()
}

impl Matrix {
    fn of(dimensions: &Value) -> Option<Self> {
        let (batch, rows, columns) = match numbers_of(dimensions)?[..] {
            [rows, columns] => (1, rows, columns),
            [batch, rows, columns] => (batch, rows, columns),
            _ => return None,
        };
        Some(Self {
            batch,
            rows,
            columns,
        })
    }
}

/// It is `None` where the strides do not tell: PyTorch then copies the matrix, or either order fits.
fn is_by_columns(strides: &Value) -> Option<bool> {
    match numbers_of::<u64>(strides)?[..] {
        [.., 1, 1] => None,
        [.., 1, _] => Some(true),
        [.., _, 1] => Some(false),
        _ => None,
    }
}

/// The product that an operator computes, if it is one and its shapes were recorded.
pub fn product_of(event: &Event, stage: &mut Stage) -> io::Result<Option<MatrixProduct>> {
    let Some(&(operator, first)) = OPERATORS.iter().find(|(name, _)| *name == event.name) else {
        return Ok(None);
    };
    let places = [first, first + 1];
    let dimensions: Value = event.args.input_dims.parse().unwrap_or_default();
    let [Some(left), Some(right)] = places.map(|place| Matrix::of(&dimensions[place])) else {
        return Ok(None);
    };
    if left.columns != right.rows || left.batch != right.batch {
        return Ok(None);
    }

    let types: Value = event.args.input_types.parse().unwrap_or_default();
    let [left_type, right_type] = places.map(|place| types[place].as_str().unwrap_or_default());
    let strides: Value = event.args.input_strides.parse().unwrap_or_default();
    let [left_order, right_order] = places.map(|place| is_by_columns(&strides[place]));
    Ok(Some(MatrixProduct {
        instance: 0,
        operator: stage.text(operator)?,
        types: [stage.text(left_type)?, stage.text(right_type)?],
        are_by_columns: left_order.zip(right_order).map(Into::into),
        batch: left.batch,
        rows: left.rows,
        columns: right.columns,
        depth: left.columns,
    }))
}
