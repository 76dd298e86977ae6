//! Runs a product of matrices.

use crate::{Queue, Result, require};
use library_kernels::matrix::Matrix;
use library_kernels::product::{Activation, Product, Summed};
use library_kernels::scalar::Scalar;

impl Queue {
    /// C = alpha A B + beta C.
    pub fn multiply(&self, scalars: [Scalar; 2], operands: [Matrix; 3], batches: i64) -> Result {
        self.product(&Product::new(scalars, operands, batches))
    }

    pub fn product(&self, product: &Product) -> Result {
        self.product_alone(product)?;
        let Some((summed, sums)) = product.sums else {
            return Ok(());
        };
        let terms = match summed {
            Summed::RowsOfA => product.a,
            Summed::ColumnsOfB => product.b.transposed(),
            Summed::RowsOfD => product.d,
        };
        let scalars = [1.0, 0.0].map(|value| Scalar::constant(value, sums.element));
        let ones = Matrix::ones([terms.size[1], 1], terms.element);
        self.multiply(scalars, [terms, ones, sums], product.batches)
    }

    fn product_alone(&self, product: &Product) -> Result {
        let Product { a, b, c, d, .. } = product;
        let [alpha, beta] = product.scalars;
        let adds_nothing = alpha.is(0.0) || a.size[1] == 0;
        let changes_nothing = adds_nothing && beta.is(1.0) && product.is_plain();
        if d.is_empty() || product.batches == 0 || changes_nothing {
            return Ok(());
        }
        let epilogue = &product.epilogue;
        let reads_factors = !adds_nothing && alpha.address == 0;
        let reads_c = !beta.is(0.0) && beta.address == 0 && epilogue.scales[1].is_none();
        let has_null = d.is_null()
            || (reads_c && c.is_null())
            || (reads_factors && (a.is_null() || b.is_null()));
        require(!has_null, "a pointer to a matrix is null")?;
        let is_gradient = matches!(
            epilogue.activation,
            Activation::ReluGradient | Activation::GeluGradient
        );
        require(
            !is_gradient || epilogue.auxiliary.is_some(),
            "a gradient has no auxiliary input",
        )?;
        let [rows, columns] = d.size;
        let product = if columns > 1 && (rows == 1 || d.steps[0] != 1) {
            product.transposed()
        } else {
            *product
        };
        if product.d.size[1] > 1 && self.device.providers.multiply(self, &product)? {
            return Ok(());
        }
        self.launch(&product.launch())
    }
}
