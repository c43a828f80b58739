!> The start and the end of a run.
module mod_oasis_method
  use, intrinsic :: iso_fortran_env, only: int64
  use mpi
  use couplet_oasis_library
  use mod_oasis_kinds, only: ic_lvar
  use mod_oasis_parameters, only: OASIS_Ok
  use mod_oasis_sys, only: me => couplet_rank, couplet_check, couplet_fail
  implicit none
  private
  public :: oasis_init_comp, oasis_enddef, oasis_terminate

contains

  !> All ranks of the job call this. Those that give the same name are one component.
  subroutine oasis_init_comp(mynummod, cdnam, kinfo, coupled, commworld)
    integer, intent(out) :: mynummod
    character(*), intent(in) :: cdnam
    integer, intent(out), optional :: kinfo
    logical, intent(in), optional :: coupled
    integer, intent(in), optional :: commworld
    integer :: error, coupled_count, coupled_ranks
    logical :: started

    if (me%id /= 0) call couplet_fail('oasis_init_comp is called twice')
    if (len_trim(cdnam) == 0 .or. len_trim(cdnam) > ic_lvar) &
      call couplet_fail('the name of a component has 1 to 80 characters, unlike "'//trim(cdnam)//'"')
    call mpi_initialized(started, error)
    if (.not. started) call mpi_init(error)
    me%started_mpi = .not. started
    if (present(commworld)) me%world = commworld
    if (present(coupled)) me%coupled = coupled
    me%exchanges = me%coupled

    call number_components(adjustl(cdnam), coupled_count)
    call mpi_comm_split(me%world, me%id, 0, me%local, error)
    call mpi_comm_dup(me%local, me%models_local, error)
    call mpi_comm_split(me%world, merge(1, MPI_UNDEFINED, me%coupled), 0, coupled_ranks, error)
    if (me%coupled) then
      call refuse_several_hosts(coupled_ranks)
      call join(coupled_ranks, me%names(:coupled_count))
      call mpi_comm_free(coupled_ranks, error)
    end if
    mynummod = me%id
    if (present(kinfo)) kinfo = OASIS_Ok
  end subroutine

  !> Ids follow the order in which names first occur in the world, the coupled components first.
  subroutine number_components(name, coupled_count)
    character(*), intent(in) :: name
    integer, intent(out) :: coupled_count
    character(ic_lvar) :: own
    character(ic_lvar), allocatable :: names(:)
    logical, allocatable :: coupled(:), first(:)
    integer :: ranks, rank, error

    own = name
    call mpi_comm_size(me%world, ranks, error)
    allocate (names(ranks), coupled(ranks), first(ranks))
    call mpi_allgather(own, ic_lvar, MPI_CHARACTER, names, ic_lvar, MPI_CHARACTER, me%world, error)
    call mpi_allgather(me%coupled, 1, MPI_LOGICAL, coupled, 1, MPI_LOGICAL, me%world, error)
    if (any(names == own .and. (coupled .neqv. me%coupled))) &
      call couplet_fail('the ranks of '//trim(own)//' disagree on `coupled`. To leave some out, call oasis_set_couplcomm')
    first = [(all(names(:rank - 1) /= names(rank)), rank=1, ranks)]
    me%roots = [pack([(rank, rank=0, ranks - 1)], first .and. coupled), &
                pack([(rank, rank=0, ranks - 1)], first .and. .not. coupled)]
    me%name_of_rank = names
    me%names = names(me%roots + 1)
    me%id = maxloc(merge(1, 0, me%names == own), 1)
    coupled_count = count(first .and. coupled)
  end subroutine

  subroutine refuse_several_hosts(ranks)
    integer, intent(in) :: ranks
    integer :: host, here, total, rank, length, error
    character(MPI_MAX_PROCESSOR_NAME) :: name
    character(MPI_MAX_PROCESSOR_NAME + 200) :: reason

    call mpi_comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, host, error)
    call mpi_comm_size(host, here, error)
    call mpi_comm_free(host, error)
    call mpi_comm_size(ranks, total, error)
    if (here == total) return
    call mpi_comm_rank(ranks, rank, error)
    if (rank == 0) then
      call mpi_get_processor_name(name, length, error)
      write (reason, '(a, i0, a, i0, 3a)') 'only ', here, ' of the ', total, ' coupled ranks are on the host ', &
        name(:length), '. Couplet moves fields through shared memory, so all must be on one host'
      call couplet_fail(reason)
    end if
    ! The others wait here until the first has given the reason and ended the job.
    call mpi_barrier(ranks, error)
  end subroutine

  subroutine join(ranks, components)
    integer, intent(in) :: ranks
    character(*), intent(in) :: components(:)
    character(:), allocatable :: list
    character(256) :: run, id
    integer(int64) :: ticks
    integer :: k, rank, tasks, length, error

    ! The first rank names the run.
    call get_environment_variable('COUPLET_RUN', run, length)
    if (length == 0) write (run, '(a, i0)') 'oasis-', process_id()
    call system_clock(ticks)
    write (id, '(i0, a, i0)') process_id(), '-', ticks
    call mpi_bcast(run, len(run), MPI_CHARACTER, 0, ranks, error)
    call mpi_bcast(id, len(id), MPI_CHARACTER, 0, ranks, error)
    call couplet_check(c_oasis_open(c_text(id)))
    call mpi_barrier(ranks, error)

    list = ''
    do k = 1, size(components)
      list = list//trim(components(k))//new_line('a')
    end do
    call mpi_comm_rank(me%local, rank, error)
    call mpi_comm_size(me%local, tasks, error)
    call couplet_check(c_oasis_join(c_text(run), c_text(list), me%id, rank, tasks, c_funloc(keep_mpi_moving)))
    call fill_namcouple_module()
  end subroutine

  !> MPI moves a model's pending messages only during a call, and a partner may be waiting for them.
  subroutine keep_mpi_moving() bind(c, name='couplet_oasis_keep_mpi_moving')
    !> Each takes a transfer one step further.
    integer, parameter :: probes = 100
    integer :: k, error, status(MPI_STATUS_SIZE)
    logical :: found
    do k = 1, probes
      call mpi_iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, me%local, found, status, error)
    end do
  end subroutine

  subroutine fill_namcouple_module()
    use mod_oasis_namcouple
    namelist /contents/ namruntim, namlogprt, namnorest, namsrcfld, namdstfld, namsrcgrd, namdstgrd, namrstfil, &
      namsrc_nx, namsrc_ny, namdst_nx, namdst_ny, namflddti, namfldlag, namfldseq, namfldops, namfldtrn
    integer(c_int8_t) :: none(1)
    integer(c_int8_t), allocatable :: bytes(:)
    character(:), allocatable :: text
    integer :: length, n

    call couplet_check(c_oasis_namelist(none, 0_c_size_t), length)
    allocate (bytes(length))
    allocate (character(length) :: text)
    call couplet_check(c_oasis_namelist(bytes, size(bytes, kind=c_size_t)))
    text = transfer(bytes, text)
    read (text(:10), *) n
    nnamcpl = n
    allocate (namsrcfld(n), namdstfld(n), namsrcgrd(n), namdstgrd(n), namrstfil(n), namsrc_nx(n), namsrc_ny(n), &
              namdst_nx(n), namdst_ny(n), namflddti(n), namfldlag(n), namfldseq(n), namfldops(n), namfldtrn(n))
    read (text(11:), nml=contents)
  end subroutine

  subroutine oasis_enddef(kinfo)
    integer, intent(out), optional :: kinfo
    if (me%coupled) call couplet_check(c_oasis_enddef())
    if (present(kinfo)) kinfo = OASIS_Ok
  end subroutine

  subroutine oasis_terminate(kinfo)
    integer, intent(out), optional :: kinfo
    integer :: error
    if (me%coupled) call couplet_check(c_oasis_terminate())
    if (me%started_mpi) call mpi_finalize(error)
    if (present(kinfo)) kinfo = OASIS_Ok
  end subroutine
end module
