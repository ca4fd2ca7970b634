<?xml version="1.0" encoding="UTF-8"?>
<!--
  What calltap records, for its config option or PDT_CONFIG_FILE. Whatever is not named here keeps
  its default. Whatever is off turns off all that is inside it.
-->
<pdt_configuration>
  <configuration name="host">
    <groupsControl>
      <group name="PTHREAD" active="true">
        <sub_group name="THREAD" active="true"/>
        <sub_group name="MUTEX" active="true">
          <event name="pthread_mutex_init" active="false"/>
          <event name="pthread_mutex_destroy" active="false"/>
        </sub_group>
        <sub_group name="RWLOCK" active="true"/>
        <sub_group name="SPIN" active="true"/>
        <sub_group name="CONDITION" active="false"/>
        <sub_group name="BARRIER" active="true"/>
        <sub_group name="SEMAPHORE" active="true"/>
        <sub_group name="OPENMP" active="true"/>
      </group>
      <group name="MPI" active="true">
        <sub_group name="POINT_TO_POINT" active="true"/>
        <sub_group name="COLLECTIVE" active="true"/>
        <sub_group name="ONE_SIDED" active="true"/>
        <sub_group name="IO" active="true"/>
        <sub_group name="COMMUNICATOR" active="true"/>
        <sub_group name="DATATYPE" active="false"/>
        <sub_group name="OTHER" active="true"/>
      </group>
      <group name="OPENCL" active="true">
        <sub_group name="KERNEL" active="true">
          <event name="clSetKernelArg" active="false"/>
        </sub_group>
        <sub_group name="MEMORY" active="true"/>
        <sub_group name="PROGRAM" active="true"/>
        <sub_group name="SYNCHRONIZATION" active="true"/>
        <sub_group name="OTHER" active="true"/>
      </group>
      <group name="USER" active="true">
        <sub_group name="REGION" active="true"/>
        <sub_group name="INSTANT" active="true"/>
      </group>
    </groupsControl>
  </configuration>
</pdt_configuration>
