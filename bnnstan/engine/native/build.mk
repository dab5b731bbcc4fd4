# Read after CmdStan's own makefile, whose compiler settings it uses. It writes
# only into WORK, so the CmdStan folder may be read-only or shared.
# The goal is set here because naming one makes CmdStan write a dependency file.
.DEFAULT_GOAL := bnnstan
.PHONY: bnnstan
bnnstan: $(addprefix $(WORK)/,$(GOALS))

COMPILE = $(COMPILE.cpp) -fPIC -fvisibility=hidden -w $(TUNING)

ifeq ($(OS),Linux)
# A process can hold only one libstdc++.so, and Python may have loaded an older
# one than this compiler needs. So libstdc++, and TBB that uses it, are linked in.
# TBB zeroes objects before constructing them, which GCC drops without -flifetime-dse=1.
TBB_SOURCES := $(filter-out tbb_bind.cpp,$(notdir $(wildcard $(TBB)/src/tbb/*.cpp))) rml_tbb.cpp
TBB_OBJECTS := $(patsubst %.cpp,$(WORK)/tbb_%.o,$(TBB_SOURCES))
COMPILE_TBB = $(CXX) -c -O1 -std=c++14 -fPIC -w -pthread -D__TBB_BUILD=1 -DUSE_PTHREAD -DTBB_SUPPRESS_DEPRECATED_MESSAGES \
  -D__TBB_TSX_AVAILABLE=0 -D__TBB_DYNAMIC_LOAD_ENABLED=0 -D__TBB_WEAK_SYMBOLS_PRESENT=0 \
  $(if $(filter clang,$(CXX_TYPE)),,-flifetime-dse=1) \
  -I$(TBB)/include -I$(TBB)/src -I$(TBB)/src/rml/include -I$(WORK)
RUNTIME = $(WORK)/tbb.o
RUNTIME_FLAGS = -static-libstdc++ -Wl,--exclude-libs,ALL -Wl,--as-needed -pthread -ldl
override LDFLAGS_TBB =
override LDLIBS_TBB =
else
RUNTIME = $(TBB_TARGETS)
endif

$(WORK)/version_string.ver:
	echo '#define __TBB_VERSION_STRINGS(N) ""' > $@

$(WORK)/tbb_%.o: $(TBB)/src/tbb/%.cpp $(WORK)/version_string.ver
	$(COMPILE_TBB) -o $@ $<

$(WORK)/tbb_%.o: $(TBB)/src/rml/client/%.cpp
	$(COMPILE_TBB) -o $@ $<

$(WORK)/tbb.o: $(TBB_OBJECTS)
	$(CXX) -r -nostdlib -o $@ $^

# CmdStan's archives of SUNDIALS, which the stiff solvers need, cannot be linked into a library.
SUNDIALS_OBJECTS := $(patsubst $(SUNDIALS)/src/%,$(WORK)/sundials/%,\
  $(sort $(SUNDIALS_CVODES) $(SUNDIALS_IDAS) $(SUNDIALS_KINSOL) $(SUNDIALS_NVECSERIAL)))

$(SUNDIALS_OBJECTS): $(WORK)/sundials/%.o: $(SUNDIALS)/src/%.c
	mkdir -p $(@D)
	$(CXX) -c -x c -O1 -fPIC -w $(CPPFLAGS_SUNDIALS) $(INC_SUNDIALS) \
	  -include $(SUNDIALS)/include/stan_sundials_printf_override.hpp -o $@ $<

$(WORK)/sundials.o: $(SUNDIALS_OBJECTS)
	$(CXX) -r -nostdlib -o $@ $^

$(WORK)/model.o:
	$(COMPILE) $(MODEL_FLAGS) -include $(WORK)/bridge.hpp -include $(WORK)/program_base.hpp -x c++ -o $@ $(WORK)/model.hpp

# CmdStan's own main.o is built without the CPU flags, and Eigen's memory
# alignment must agree on both sides.
$(WORK)/main.o:
	$(COMPILE) -O1 -include $(WORK)/blocked_main.hpp -o $@ src/cmdstan/main.cpp

# TBB comes first, so that it is initialised before Stan's objects that use it.
LINK = $(LINK.cpp) -s -o $@ $(RUNTIME) $(filter-out $(RUNTIME),$^) $(LDLIBS) $(RUNTIME_FLAGS)

$(WORK)/model.so: $(WORK)/model.o $(addprefix $(WORK)/,$(SOLVERS)) $(RUNTIME)
	$(LINK) -shared

$(WORK)/model.exe: $(WORK)/model.o $(WORK)/main.o $(addprefix $(WORK)/,$(SOLVERS)) $(RUNTIME)
	$(LINK)
