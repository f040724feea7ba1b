/* Exceptions for C, so that landing pads can be tested where no C++ library is installed. */
#include <setjmp.h>
#include <stdlib.h>
#include <unwind.h>

static jmp_buf handler;
static void *handler_frame;

static _Unwind_Reason_Code stop(int version, _Unwind_Action actions, _Unwind_Exception_Class class,
				struct _Unwind_Exception *exception,
				struct _Unwind_Context *context, void *argument)
{
	(void)version, (void)class, (void)exception, (void)argument;
	if (actions & _UA_END_OF_STACK || _Unwind_GetCFA(context) > (_Unwind_Word)handler_frame)
		longjmp(handler, 1);
	return _URC_NO_REASON;
}

void throw_if(int wanted)
{
	static struct _Unwind_Exception exception;

	if (wanted) {
		_Unwind_ForcedUnwind(&exception, stop, NULL);
		abort();
	}
}

int catch_all(void (*function)(int), int argument)
{
	handler_frame = __builtin_frame_address(0);
	if (setjmp(handler))
		return 1;
	function(argument);
	return 0;
}
