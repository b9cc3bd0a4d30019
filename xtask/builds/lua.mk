# Lua's library. Its crate has the sources, but not their Makefile.

VPATH = $(SOURCE)
# With a fixed seed for its hash tables, a run's instructions can be counted.
CFLAGS = -O2 -Wall -Wextra -MMD -DLUA_USE_POSIX '-Dluai_makeseed(L)=0'
OBJECTS = $(patsubst %.c,%.o,$(notdir $(wildcard $(SOURCE)/*.c)))

liblua.a: $(OBJECTS)
	$(AR) rcs $@ $^

-include $(OBJECTS:.o=.d)
