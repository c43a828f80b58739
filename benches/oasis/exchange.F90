!> exchange sea|air FIELDS NX NY STEPS PERIOD
!>
!> One of two models that trade FIELDS fields each way, and do nothing else. Each puts at every step
!> and gets once in PERIOD steps. The first rank of the sea prints the seconds that a period takes,
!> and a sum of what it last got, by which the libraries are compared.
program exchange
  use mpi
  use mod_oasis
  implicit none
  character(16) :: name, text
  integer :: numbers(5), id, local, rank, ranks, info, part, first, rows, k, i, step
  integer, allocatable :: sent(:), got(:)
  real(8), allocatable :: out(:, :, :), in(:, :, :)
  real(8) :: start, seconds, total

  call get_command_argument(1, name)
  do k = 1, size(numbers)
    call get_command_argument(1 + k, text)
    read (text, *) numbers(k)
  end do
  associate (fields => numbers(1), nx => numbers(2), ny => numbers(3), steps => numbers(4), period => numbers(5))
    call oasis_init_comp(id, trim(name), info)
    call oasis_get_localcomm(local, info)
    call mpi_comm_rank(local, rank, info)
    call mpi_comm_size(local, ranks, info)
    first = rank*ny/ranks
    rows = (rank + 1)*ny/ranks - first
    call oasis_def_partition(part, [1, first*nx, rows*nx], info)
    allocate (sent(fields), got(fields), out(nx, rows, fields), in(nx, rows, fields))
    do k = 1, fields
      write (text, '(2a, i0)') trim(name), '_out', k
      call oasis_def_var(sent(k), trim(text), part, [2, 1], OASIS_Out, [1, nx, 1, rows], OASIS_Real, info)
      write (text, '(2a, i0)') trim(name), '_in', k
      call oasis_def_var(got(k), trim(text), part, [2, 1], OASIS_In, [1, nx, 1, rows], OASIS_Real, info)
      out(:, :, k) = reshape([(k + sin(1d-3*(first*nx + i)), i=1, nx*rows)], [nx, rows])
    end do
    call oasis_enddef(info)

    ! The first tenth is not timed. STEPS is a multiple of ten periods.
    start = 0
    do step = 0, steps
      if (name == 'air') call get_all()
      do k = 1, fields
        out(1, 1, k) = step
        call oasis_put(sent(k), step, out(:, :, k), info)
      end do
      if (name == 'sea') call get_all()
      if (step == steps/10) start = mpi_wtime()
    end do
    seconds = (mpi_wtime() - start)/((steps - steps/10)/period)
    call mpi_reduce(sum(in), total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, local, info)
    if (name == 'sea' .and. rank == 0) print *, 'result', seconds, total
  end associate
  call oasis_terminate(info)

contains

  subroutine get_all()
    do k = 1, size(got)
      call oasis_get(got(k), step, in(:, :, k), info)
    end do
  end subroutine
end program
