//! Runs a product of matrices.

use crate::{Queue, Result, require};
use library_kernels::matrix::Matrix;
use library_kernels::product::{Activation, Plan, Product, Summed};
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
        let by_columns = if d.steps[0] == 1 {
            *product
        } else {
            product.transposed()
        };
        if self.device.providers.multiply(self, &by_columns)? || self.in_two_steps(&by_columns)? {
            return Ok(());
        }
        let (product, plan) = product.plan(&self.device.abilities);
        self.product_as(&product, plan)
    }

    /// Gives a provider the plain product, and leaves only the epilogue to a kernel.
    fn in_two_steps(&self, product: &Product) -> Result<bool> {
        let (a, b, providers) = (&product.a, &product.b, &self.device.providers);
        let has_factors = [a, b].iter().all(|it| it.is_dense() && !it.is_null());
        if !providers.repay_a_second_step(product) || !has_factors || product.scalars[0].is(0.0) {
            return Ok(false);
        }
        let Ok(sums) = self.scratch(product.partial_bytes(1) as usize) else {
            return Ok(false);
        };
        match product.in_two_steps(sums.address) {
            Some((plain, finish)) if providers.multiply(self, &plain)? => {
                self.launch(&finish).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Runs a product with our own kernels, and with no checks.
    pub fn product_as(&self, product: &Product, mut plan: Plan) -> Result {
        let room = || {
            self.scratch(product.partial_bytes(plan.splits) as usize)
                .ok()
        };
        // Splitting only saves time, so a device whose memory is full does without.
        let partials = (plan.splits > 1).then(room).flatten();
        if partials.is_none() {
            plan.splits = 1;
        }
        let mut launches = product.launches(plan, partials.as_ref().map_or(0, |it| it.address));
        launches.try_for_each(|launch| self.launch(&launch))
    }
}
