//! A matrix product that stays on the calling thread, whatever candle's thread counts are.

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor, bail};

/// The product of two matrices. On the CPU it makes the call to `gemm` that candle would
/// make, but on one thread and without counting the processors first.
pub(crate) fn matmul(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    match left.device().is_cpu() {
        true => left.apply_op2(right, SerialMatmul),
        false => left.matmul(right),
    }
}

struct SerialMatmul;

impl CustomOp2 for SerialMatmul {
    fn name(&self) -> &'static str {
        "serial-matmul"
    }

    #[expect(unsafe_code, reason = "gemm takes its matrices as pointers")]
    fn cpu_fwd(
        &self,
        left: &CpuStorage,
        left_layout: &Layout,
        right: &CpuStorage,
        right_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (left, right) = (Matrix::new(left, left_layout)?, Matrix::new(right, right_layout)?);
        if left.columns != right.rows {
            bail!("{:?} cannot multiply {:?}", left_layout.shape(), right_layout.shape());
        }
        let mut product = vec![0f32; left.rows * right.columns];
        // SAFETY: each factor's slice reaches to its last entry, their shapes agree, and `product`
        // has room for a contiguous result.
        unsafe {
            gemm::gemm(
                left.rows,
                right.columns,
                left.columns,
                product.as_mut_ptr(),
                1,
                right.columns as isize,
                false,
                left.entries.as_ptr(),
                left.column_stride as isize,
                left.row_stride as isize,
                right.entries.as_ptr(),
                right.column_stride as isize,
                right.row_stride as isize,
                0.0,
                1.0,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
        Ok((CpuStorage::F32(product), (left.rows, right.columns).into()))
    }

    fn bwd(
        &self,
        left: &Tensor,
        right: &Tensor,
        _: &Tensor,
        slopes: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let of_left = left.track_op().then(|| slopes.apply_op2_no_bwd(&right.t()?, self));
        Ok((of_left.transpose()?, Some(left.t()?.apply_op2_no_bwd(slopes, self)?)))
    }
}

/// A tensor of two axes, whose `entries` run from its first to its last.
struct Matrix<'a> {
    entries: &'a [f32],
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> Matrix<'a> {
    fn new(storage: &'a CpuStorage, layout: &Layout) -> Result<Self> {
        let (&[rows @ (1..), columns @ (1..)], &[row_stride, column_stride]) =
            (layout.dims(), layout.stride())
        else {
            bail!("{:?} is not the shape of a matrix", layout.shape());
        };
        // candle's CUDA products refuse such a matrix, so tests on the CPU must not pass with one.
        if !layout.is_contiguous() && !layout.is_fortran_contiguous() {
            bail!("the rows or the columns of a factor must lie side by side, unlike {layout:?}");
        }
        let last = (rows - 1) * row_stride + (columns - 1) * column_stride;
        let entries = &storage.as_slice()?[layout.start_offset()..][..=last];
        Ok(Self { entries, rows, columns, row_stride, column_stride })
    }
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Var};
    use swingup_core::Stream;

    use super::*;

    #[test]
    fn products_and_their_gradients_are_candles_own_bit_for_bit() -> Result<()> {
        let mut rng = Stream::new(1).rng();
        for (rows, depth, columns) in [(1, 1, 1), (1, 64, 3), (33, 2, 17), (100, 70, 64)] {
            let [left, right, slopes] =
                [(rows, depth), (columns, depth), (rows, columns)].map(|shape| {
                    let entries = Vec::from_iter((0..shape.0 * shape.1).map(|_| rng.normal()));
                    Var::from_vec(entries, shape, &Device::Cpu).unwrap()
                });
            let results = |product: Tensor| {
                let store = product.mul(&slopes)?.sum_all()?.backward()?;
                let tensors = [Some(&product), store.get(&left), store.get(&right)];
                tensors
                    .iter()
                    .map(|tensor| tensor.unwrap().to_vec2::<f32>())
                    .collect::<Result<Vec<_>>>()
            };
            assert_eq!(results(matmul(&left, &right.t()?)?)?, results(left.matmul(&right.t()?)?)?);
            assert!(matmul(&left, &Tensor::cat(&[&*right, &*right], 1)?.t()?).is_err());
            let spaced = Tensor::cat(&[&*left, &*left], 1)?.contiguous()?.narrow(1, 0, depth)?;
            assert_eq!(matmul(&spaced, &right.t()?).is_err(), rows > 1);
        }
        Ok(())
    }
}
