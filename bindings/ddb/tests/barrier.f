C     TASK 0 SENDS 100 FIELDS BEFORE AN MPI BARRIER, AND TASK 1 GETS
C     THEM AFTER IT. WITH AN ARGUMENT, IT GETS THEM ONCE THERE IS A FILE
C     OF THAT NAME INSTEAD.
      PROGRAM BARRIER
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      INCLUDE 'mpif.h'
      INTEGER VAR_ID
      LOGICAL THERE
      CHARACTER*8 MODELS(0:1), GO
      DIMENSION MINE(1), TICKS(100), WRAP(3), FIELD(10000)
      DATA MODELS /'air', 'sea'/, WRAP /3 * 0D0/
      CALL GETARG(1, GO)
      IF (GO .EQ. ' ') CALL MPI_INIT(IERR)
      ME = MCLMYTID()
      MINE(1) = ME
      DO 10 I = 1, 100
        TICKS(I) = I
   10 CONTINUE
      CALL STARTREGISTRATION(0, MINE, 1, 'b', 0D0, 99D0, 2, MODELS(ME),
     &                       WRAP)
      CALL REGCOORD('supply', TICKS, 100, TICKS, 100, TICKS, 1)
      IF (ME .EQ. 0) THEN
        CALL REGVARPRODUCE('wind', 2, 1, 100, 1, 100, 1, 1, 1D0)
      ELSE
        CALL REGVARCONSUME('wind', 2, 1, 100, 1, 100, 1, 1, 1D0, -1D0,
     &                     'supply')
      END IF
      CALL ENDREGISTRATION
      DO 20 K = 0, 99
        FIELD(10000) = K
        IF (ME .EQ. 1) GOTO 20
        IF (MCLSENDDATA(VAR_ID('wind'), FIELD, DBLE(K)) .NE. 1) STOP 2
   20 CONTINUE
      IF (GO .EQ. ' ') CALL MPI_BARRIER(MPI_COMM_WORLD, IERR)
   30 INQUIRE (FILE = GO, EXIST = THERE)
      IF (GO .NE. ' ' .AND. .NOT. THERE) THEN
        CALL SLEEP(1)
        GOTO 30
      END IF
      DO 40 K = 0, 99
        IF (ME .EQ. 0) GOTO 40
        IF (MCLGETDATA(VAR_ID('wind'), FIELD, DBLE(K)) .NE. 1) STOP 3
        IF (FIELD(10000) .NE. K) STOP 4
   40 CONTINUE
      PRINT '(A, I1)', 'checked task ', ME
      IF (GO .EQ. ' ') CALL MPI_FINALIZE(IERR)
      END
