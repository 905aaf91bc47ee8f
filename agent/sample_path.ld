/* Puts the functions that nearly every sample runs side by side, so that the handler can prefetch them.
 * Only speed depends on the list. To revise it, look at where perf finds time in the agent. */
SECTIONS
{
    .text.sample_path : {
        PROVIDE_HIDDEN(sample_path_start = .);
        /* The handler */
        *(.text.handle_sampling_signal* .text.timers_sent_* .text.agent_thread_lock* .text.on_own_signal*
          .text.timers_weigh_perf_signal* .text.agent_thread_resume_ring* .text.lease_resume*
          .text.prefetch_for_sample* .text.unwind_cache_prefetch*)
        *(.text.take_sample* .text.guarded_reads_run* .text.fault_section_begin* .text.calls_are_allowed*
          .text.is_caught .text.call_kernel* .text.change_signal_mask* .text.run_on_own_stack*
          .text.walk_and_write* .text.registers_from_context*)
        /* Native frames */
        *(.text.walker_walk* .text.reader_forget* .text.build_of_interpreter* .text.unwind_cache_find*
          .text.walk_add_native* .text.unwind_rule_apply* .text.extend_neighbour* .text.unwind_rule_extend* .text.is_signal_return* .text.correct_rule*
          .text.unwind_rule_derive .text.find_module_in_self*
          .text.own_modules_find* .text.search_rows* .text.plain_rule_read* .text.open_entry* .text.take_leb128* .text.run_operation*)
        /* Lua frames */
        *(.text.step_interpreter* .text.is_landing_pad* .text.c_frame_by_rule* .text.activation_open*
          .text.activation_is_live* .text.add_interpreter_frames* .text.activation_resumed_base* .text.fetch
          .text.walk_mark* .text.add_frames_from* .text.lua_frame_at* .text.lua_frame_is_dummy*
          .text.mend_torn_frame* .text.lua_frame_describe* .text.walk_add_lua* .text.declared_state*
          .text.lua_stack_walk_callers* .text.add_plain_callers* .text.lua_frame_step*
          .text.base_in_moved_stack* .text.activation_close* .text.activation_unwind* .text.c_frame_leave*
          .text.walk_end*)
        /* Writing */
        *(.text.safe_point_request_if_needed* .text.agent_thread_write_sample* .text.own_zone_roots*
          .text.zones_write_for_sample* .text.zone_list_gather* .text.jit_zone_list* .text.list_until*
          .text.reader_copy_pages* .text.guarded_copy* .text.sample_writer_write*
          .text.sample_writer_begin_round* .text.watch_vm* .text.vm_instance* .text.jit_usage_of*
          .text.watch_penalties* .text.define_module* .text.check_prototype* .text.slot_table_find*
          .text.mix_memory* .text.counters_add_sample* .text.fault_section_has_signals*
          .text.fault_section_end* .text.lease_update_name* .text.timers_charge* .text.lease_pause*
          .text.agent_thread_unlock*)
        PROVIDE_HIDDEN(sample_path_end = .);
    }
}
INSERT BEFORE .text;
